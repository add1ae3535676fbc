"""The compiled code of the integer route."""
