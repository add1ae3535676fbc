"""Each module turns what the queries found into the records of one part of the summary."""
