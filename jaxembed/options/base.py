"""Options classes: frozen dataclasses whose fields carry their help and bounds, and are checked."""

import dataclasses
import difflib
import inspect
import math
import numbers
import operator
import textwrap
import types
import typing
from collections.abc import Iterable
from typing import Any, ClassVar, Literal, Self

from jaxembed.errors import InputError, named

GeometryName = Literal["lorentz", "euclidean"]

_BOUNDS = {"at least": operator.ge, "above": operator.gt, "at most": operator.le}
# What 32 bits hold, unless a field says otherwise.
_RANGES: dict[type, dict[str, float]] = {
    int: {"at least": -(2**31), "at most": 2**31 - 1},
    float: {"at least": -1e30, "at most": 1e30},
}
_KINDS: dict[type, tuple[type, str]] = {
    bool: (bool, "true or false"),
    str: (str, "text"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a finite number"),
}


def option[Value](
    default: Value,
    text: str,
    *,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    formerly: Any = dataclasses.MISSING,
) -> Value:
    """Declares a field of an options class, with its help text and bounds.

    `formerly` is for an option that is added after a release: the value that gives that release's
    behaviour. A checkpoint from before the option resumes with it.
    """
    limits = zip(_BOUNDS, (at_least, above, at_most), strict=True)
    bounds = {name: limit for name, limit in limits if limit is not None}
    former = default if formerly is dataclasses.MISSING else formerly
    metadata = {"help": text, "bounds": bounds, "formerly": former}
    return dataclasses.field(default=default, metadata=metadata)


def value_type(field: dataclasses.Field[Any]) -> Any:
    """The field's type without its `| None`."""
    optional = typing.get_origin(field.type) in (typing.Union, types.UnionType)
    return typing.get_args(field.type)[0] if optional else field.type


def help_text(field: dataclasses.Field[Any]) -> str:
    """What the field does, followed by its choices if it has a fixed set."""
    kind = value_type(field)
    choices = typing.get_args(kind) if typing.get_origin(kind) is Literal else ()
    return field.metadata["help"] + (f" One of: {', '.join(choices)}." if choices else "")


@typing.dataclass_transform(frozen_default=True, kw_only_default=True)
def options_class[Value](cls: type[Value]) -> type[Value]:
    """Makes a frozen dataclass, and lists its fields in the docstring, where `help` shows them."""
    made: Any = dataclasses.dataclass(frozen=True, kw_only=True)(cls)
    entries = (f"{field.name}: {help_text(field)}" for field in dataclasses.fields(made))
    lines = (textwrap.fill(entry, 92, subsequent_indent="    ") for entry in entries)
    attributes = textwrap.indent("\n".join(lines), "    ")
    made.__doc__ = f"{inspect.getdoc(made)}\n\nAttributes:\n{attributes}"
    return made


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """The base of all options classes. It checks every field against its type and bounds.

    An instance also remembers which fields were set, as opposed to left at their defaults. That
    takes no part in comparing or hashing.
    """

    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {}
    # Fields that do not affect a run's result, so that its checkpoint leaves them free.
    UNSAVED: ClassVar[tuple[str, ...]] = ()
    # Fields whose default of None infers them from the input. A resumed run may state them.
    INFERRED: ClassVar[tuple[str, ...]] = ()

    def __new__(cls, **given: Any) -> Self:
        for name in given.keys() - cls.names():
            near = difflib.get_close_matches(name, cls.names(), 1)
            hint = f"did you mean {named(near[0])}?" if near else f"see help({cls.__name__})"
            raise InputError(f"unknown option {named(name)}; {hint}")
        made = super().__new__(cls)
        vars(made).update(_given=tuple(given), _preset=None)
        return made

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, _checked(field, value_type(field), value))

    @classmethod
    def names(cls) -> list[str]:
        """The names of the fields."""
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def of(cls, options: object, /, **settings: Any) -> Self:
        """Joins a function's `options` argument, which may be None, and its keywords, which win."""
        if options is None:
            return cls.preset(settings.pop("preset", None), **settings)
        if not isinstance(options, cls):
            raise InputError(f"options must be {cls.__name__}(...), not {type(options).__name__}")
        return options.replace(**settings) if settings else options

    @classmethod
    def preset(cls, name: str | None, /, **overrides: Any) -> Self:
        """The settings of a preset, or without a name the defaults, with `overrides` on top."""
        if name is not None and name not in list(cls.PRESETS):
            known = ", ".join(cls.PRESETS) or "none"
            raise InputError(f"there is no {named('preset', name)}; the presets are: {known}")
        made = cls(**cls.PRESETS.get(name or "", {}) | overrides)
        vars(made).update(_given=tuple(overrides), _preset=name)
        return made

    @property
    def given(self) -> dict[str, Any]:
        """The fields that were set one by one."""
        return {name: getattr(self, name) for name in vars(self)["_given"]}

    @property
    def chosen(self) -> dict[str, Any]:
        """The fields that were set, whether one by one or by a preset."""
        return self.PRESETS.get(vars(self)["_preset"], {}) | self.given

    def refuse_unused(self, names: Iterable[str], why: str) -> None:
        """Refuses any of these fields that was set to more than its default, to no effect."""
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        if unused := [n for n in names if self.given.get(n, defaults[n]) != defaults[n]]:
            raise InputError(f"{', '.join(map(named, unused))} would have no effect {why}")

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return self.preset(changes.pop("preset", vars(self)["_preset"]), **self.given | changes)


def _checked(field: dataclasses.Field[Any], kind: Any, value: Any) -> Any:
    def require(holds: bool, wanted: str) -> None:
        if not holds:
            raise InputError(f"{named(field.name)} must be {wanted}, not {value!r}")

    if typing.get_origin(kind) is tuple:  # Numbers, or the name of a published set of them.
        if isinstance(value, str) and value in typing.get_args(typing.get_args(field.type)[1]):
            return value
        require(isinstance(value, tuple | list), "numbers with commas between them")
        return tuple(_checked(field, float, item) for item in value)
    if choices := typing.get_args(kind):
        require(isinstance(value, str) and value in choices, "one of " + ", ".join(choices))
        return value
    accepted, wanted = _KINDS[kind]
    require(isinstance(value, accepted) and isinstance(value, bool) == (kind is bool), wanted)
    require(kind is not float or abs(value) < math.inf, wanted)
    bounds = field.metadata["bounds"]  # Checked first, and in place of the general ones.
    for name, limit in (bounds | _RANGES.get(kind, {}) | bounds).items():
        require(_BOUNDS[name](value, limit), f"{name} {limit}")
    return kind(value)
