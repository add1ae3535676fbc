"""Memory budgets, and sizes as people write them."""

import re
import time
from functools import lru_cache

from corrsieve.errors import InputError
from corrsieve.runtime.limits import free_memory

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_SHARE_OF_FREE = 0.75


def memory_budget(max_memory: int | str | None) -> int:
    """Resolve `max_memory` to bytes. None is three quarters of what is free.

    >>> memory_budget("300MB"), memory_budget("1.5 KiB")
    (300000000, 1536)
    """
    if max_memory is None:
        return int(_SHARE_OF_FREE * _free_bytes(int(10 * time.monotonic())))
    match = _SIZE.fullmatch(str(max_memory))
    if not match or float(match[1]) == 0:
        raise InputError(f"max_memory must be a size such as 300MB or 2GB, not {max_memory!r}")
    power = " kmgt".index((match[2] or " ").lower())
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


def format_size(size: float) -> str:
    """Write bytes the way that `memory_budget` reads them.

    >>> format_size(1_640_000_000)
    '1.6GB'
    """
    power = min(4, (len(str(int(size))) - 1) // 3)
    value = size / 1000**power
    return f"{value:.{0 if value >= 10 else 1}f}{['B', 'kB', 'MB', 'GB', 'TB'][power]}"


@lru_cache(maxsize=1)
def _free_bytes(moment: int) -> int:
    """Read once for each `moment`, since that takes as long as a small search."""
    return free_memory()
