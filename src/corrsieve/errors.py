"""The errors that a user can mend. The command prints their message without a traceback."""


class InputError(ValueError):
    """The data or an argument cannot be used. The message names the cause."""


class TooLargeError(InputError, MemoryError):
    """The job or its result does not fit in the memory allowed."""
