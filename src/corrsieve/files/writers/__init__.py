"""Results and tables as files. Each is written through `output`, whole or not at all."""
