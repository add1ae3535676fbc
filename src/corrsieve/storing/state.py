"""The mixin by which a public class is pickled under its public name, with a format version."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from typing import Any, ClassVar

from corrsieve.errors import InputError
from corrsieve.storing.homes import HELPERS, find, home_of

FORMAT = 2

_FORMAT_KEY = "corrsieve format"
_HELPER_KEY = "corrsieve helper"
_ARGUMENTS_KEY = "corrsieve arguments"
_HELPER_NAMES = {home_of(name): name for name in HELPERS}
_CONTAINERS = (list, tuple, dict)


class Stored:
    """Put this before `BaseEstimator` among the bases.

    The pickle names `corrsieve.Name._blank` and not the class itself, since a class is pickled by
    its `__module__`, which `inspect` and `doctest` need as it is. That takes protocol 4, which is
    the default. The `HELPERS` inside are stored as dicts.

    What an older pickle lacks is taken from `_formerly`, or else from the defaults of `__init__`.
    A function there is given the object, and a name that ends in "_" is only for a fitted one.
    Helpers may have `_formerly` and `_upgrade` too.
    """

    _formerly: ClassVar[Mapping[str, Any]] = {}
    _blank: ClassVar[Any]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)

        def blank() -> Any:
            return object.__new__(cls)

        blank.__module__, blank.__qualname__ = "corrsieve", f"{cls.__name__}._blank"
        cls._blank = staticmethod(blank)

    @staticmethod
    def _upgrade(state: dict[str, Any], format: int) -> None:
        """Change, in place, the attributes that were stored in `format` into today's."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        if getattr(import_module("corrsieve"), type(self).__name__, None) is type(self):
            return self._blank, (), self.__getstate__()
        return super().__reduce_ex__(protocol)  # A user's subclass goes by its own name.

    def __getstate__(self) -> dict[str, Any]:
        return _packed(vars(self)) | {_FORMAT_KEY: FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        format = state.pop(_FORMAT_KEY, 1)
        if format > FORMAT:
            raise InputError(
                f"this {type(self).__name__} was stored in format {format} by a later corrsieve, "
                f"and this one reads formats up to {FORMAT}: upgrade corrsieve"
            )
        # Format 1 held the helpers themselves, which may lack attributes as well.
        _restore(self, _packed(state) if format == 1 else state, format)


def _helper_name(kind: type) -> str | None:
    return _HELPER_NAMES.get((kind.__module__, kind.__name__))


def _within(value: Any, change: Callable[[Any], Any]) -> Any:
    """A plain container with its items changed. One that can hold no helper is left as it is."""
    if type(value) not in _CONTAINERS:
        return value
    items = value.values() if isinstance(value, dict) else value
    if not any(kind in _CONTAINERS or _helper_name(kind) for kind in set(map(type, items))):
        return value
    changed = map(change, items)
    return dict(zip(value, changed, strict=True)) if type(value) is dict else type(value)(changed)


def _packed(value: Any) -> Any:
    name = _helper_name(type(value))
    if name is None:
        return _within(value, _packed)
    if isinstance(value, list):
        return list(value)
    if "__reduce__" in vars(type(value)):
        return {_HELPER_KEY: name, _ARGUMENTS_KEY: _packed(value.__reduce__()[1])}
    return {_HELPER_KEY: name} | _packed(vars(value))


def _unpacked(value: Any, format: int) -> Any:
    if type(value) is not dict or _HELPER_KEY not in value:
        return _within(value, lambda item: _unpacked(item, format))
    state = dict(value)
    kind = find(state.pop(_HELPER_KEY))
    if _ARGUMENTS_KEY in state:
        return kind(*_unpacked(state[_ARGUMENTS_KEY], format))
    return _restore(object.__new__(kind), state, format)


def _restore(target: Any, state: dict[str, Any], format: int) -> Any:
    attributes, kind = vars(target), target.__class__
    attributes.update(_unpacked(state, format))
    if hasattr(target, "_upgrade"):
        target._upgrade(attributes, format)
    formerly = getattr(target, "_formerly", {})
    for name, make in _defaults(kind).items():
        if name not in attributes and name not in formerly:
            attributes[name] = make()
    for name, value in formerly.items():
        if name not in attributes and (not name.endswith("_") or "n_features_in_" in attributes):
            attributes[name] = value(target) if callable(value) else value
    return target


@cache
def _defaults(kind: Any) -> dict[str, Callable[[], Any]]:
    """What makes the default of each field of a dataclass, or each parameter of an estimator."""
    makers: dict[str, Any] = {}
    if dataclasses.is_dataclass(kind):
        fields = dataclasses.fields(kind)
        makers = {field.name: field.default_factory for field in fields}
    elif not hasattr(kind, "get_params"):
        return {}
    for name, parameter in inspect.signature(kind).parameters.items():
        if parameter.default is not parameter.empty and not callable(makers.get(name)):
            makers[name] = lambda default=parameter.default: default
    return {name: make for name, make in makers.items() if callable(make)}
