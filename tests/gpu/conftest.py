# These have no examples, and importing them needs Triton and settles whether it interprets.
collect_ignore = ["compiling.py", "support.py"]
