"""Whether the process ends with its current job, which then bears the whole cost of any import."""

from collections.abc import Iterator
from contextlib import contextmanager

_marks: list[None] = []


@contextmanager
def only_job() -> Iterator[None]:
    _marks.append(None)
    try:
        yield
    finally:
        _marks.pop()


def is_only_job() -> bool:
    return bool(_marks)
