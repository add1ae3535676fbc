"""The errors that a user can mend. The command prints their message without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The data or an argument cannot be used. The message names the cause."""


class TooLargeError(InputError, MemoryError):
    """The job or its result does not fit in the memory allowed."""


@contextmanager
def explaining(name: object) -> Iterator[None]:
    """Turn whatever a library raises about a file into one line that names it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name}: {error}") from None
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        reason = error.strerror or "it holds no data"
        raise InputError(f"{error.filename or name}: {reason}: check the path") from None
    except MemoryError:
        raise
    except Exception as error:  # Each format's library has errors of its own for a damaged file.
        reason = (str(error).splitlines() or [type(error).__name__])[0][:200]
        raise InputError(
            f"{name}: cannot be read ({reason}): if it is empty, cut short or of another "
            f"format than its extension says, save or copy it again"
        ) from error
