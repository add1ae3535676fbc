"""A function as a Click command: its annotated parameters are options, its docstring the help."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import click

_FIRST_PANELS = ("Arguments", "Options")


@dataclass(frozen=True)
class Spec:
    """What a parameter's annotation says. Without `flags`, an option goes by its name."""

    metavar: str | None
    help: str
    panel: str | None = None
    flags: tuple[str, ...] = ()
    min: int | None = None
    is_argument: bool = False


class Command(click.Command):
    """A parameter whose type is a dataclass stands for that class's fields.

    Each line after "Examples:" in the docstring is one example.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        about, _, examples = (inspect.getdoc(function) or "").partition("Examples:")
        self._function = function
        self._groups: dict[str, Any] = {}
        parameters = []
        for parameter in inspect.signature(function).parameters.values():
            if is_dataclass(parameter.annotation):
                self._groups[parameter.name] = parameter.annotation
            else:
                parameters.append(parameter)
        for group in self._groups.values():
            parameters += inspect.signature(group).parameters.values()
        self._specs = {one.name: one.annotation.__metadata__[0] for one in parameters}
        shown = [_as_click(one, self._specs[one.name]) for one in parameters]
        super().__init__(function.__name__, params=shown, help=about, epilog=epilog(examples))
        self.short_help = about.partition("\n")[0]

    def invoke(self, ctx: click.Context) -> None:
        values = dict(ctx.params)
        for name, group in self._groups.items():
            fields = inspect.signature(group).parameters
            values[name] = group(**{field: values.pop(field) for field in fields})
        self._function(**values)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        panels: dict[str, list[Any]] = {panel: [] for panel in _FIRST_PANELS}
        for parameter in self.get_params(ctx):
            spec: Any = self._specs.get(parameter.name or "")
            if isinstance(parameter, click.Argument):
                panels["Arguments"].append((spec.metavar, spec.help))
            else:
                panel = getattr(spec, "panel", None) or "Options"
                panels.setdefault(panel, []).append(parameter.get_help_record(ctx))
        for panel, rows in panels.items():
            if rows:
                with formatter.section(panel):
                    formatter.write_dl(rows, col_max=22)


def epilog(examples: str) -> str:
    """Click leaves the lines of a paragraph as they are if a backspace comes first."""
    lines = [line.strip() for line in examples.strip().splitlines()]
    return "\n  ".join(["\b\nExamples:", *lines]) if lines else ""


def _as_click(parameter: inspect.Parameter, spec: Spec) -> click.Parameter:
    if spec.is_argument:
        return click.Argument([parameter.name], metavar=spec.metavar)
    kind = parameter.annotation.__origin__
    if isinstance(kind, UnionType):
        [kind] = set(get_args(kind)) - {NoneType}
    repeats = get_origin(kind) is list
    kind = get_args(kind)[0] if repeats else kind

    def finish(context: click.Context, option: click.Parameter, value: Any) -> Any:
        if repeats:
            return [*map(kind, value)] or None
        return None if value is None else kind(value)

    settings: dict[str, Any] = {"required": parameter.default is parameter.empty}
    if kind is bool:
        settings["is_flag"] = True
    elif issubclass(kind, Enum):
        settings["type"] = click.Choice([member.value for member in kind], case_sensitive=False)
    elif spec.min is not None:
        settings["type"] = (click.IntRange if kind is int else click.FloatRange)(spec.min)
    else:
        settings["type"] = kind if kind in (int, float) else str
    if parameter.default not in (None, parameter.empty):
        default = getattr(parameter.default, "value", parameter.default)
        settings |= {"default": default, "show_default": True}
    names = [parameter.name, *(spec.flags or [f"--{parameter.name.replace('_', '-')}"])]
    return click.Option(
        names, metavar=spec.metavar, help=spec.help, multiple=repeats, callback=finish, **settings
    )
