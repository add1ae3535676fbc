"""Checks on arguments, with errors that name the cause."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from corrsieve.errors import InputError


def require_known(options: Collection[str], declared: type) -> None:
    if unknown := set(options) - declared.__annotations__.keys():
        known = ", ".join(name for name in declared.__annotations__ if name != "tuning")
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}; the options are {known}")


def whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> Any:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def checked_threshold(value: Any, sign: int, name: str = "threshold") -> float:
    least = -abs(sign)
    if not isinstance(value, Real) or not least <= float(value) <= 1:
        hint = "" if sign else "; it applies to |r| unless sign is 'positive' or 'negative'"
        raise InputError(f"{name} must be a number from {least} to 1, not {value!r}{hint}")
    return float(value)
