"""Settings that check themselves, for Python and the command line alike."""

import dataclasses
import functools
import math
import numbers
import pkgutil
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

from hierax.errors import UsageError, suggest


@dataclass(frozen=True)
class Range:
    low: float
    high: float = math.inf
    wording: str = ""


Count = Annotated[int, Range(1, wording="at least 1")]
Natural = Annotated[int, Range(0, wording="0 or more")]
Positive = Annotated[float, Range(math.ulp(0), wording="above 0")]
NonNegative = Annotated[float, Range(0, wording="0 or more")]
Share = Annotated[float, Range(0, 1, "between 0 and 1")]
Chance = Annotated[float, Range(0.001, 0.999, "between 0.001 and 0.999")]
Discount = Annotated[float, Range(0, math.nextafter(1, 0), "at least 0 and below 1")]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field is converted to its annotated type and checked against its `Range`."""

    def __post_init__(self) -> None:
        for name, kind in _annotations(type(self)).items():
            object.__setattr__(self, name, _convert(name, getattr(self, name), kind))

    @classmethod
    def names(cls) -> list[str]:
        return list(_annotations(cls))

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some fields replaced. Unknown names are refused."""
        changes = {name.replace("-", "_"): value for name, value in changes.items()}
        for name in changes.keys() - self.names():
            owner = getattr(self, "name", "this environment")
            raise UsageError(f"{name!r} is not a setting of {owner}. {suggest(name, self.names())}")
        return dataclasses.replace(self, **changes)


METHODS: dict[str, type["Method"]] = {}


@dataclass(frozen=True, kw_only=True)
class Method(Settings):
    """The settings of a method. A subclass that sets `name` can be asked for by that name."""

    name: ClassVar[str]
    recipe: ClassVar[Any]
    """The `hierax.methods.Recipe` that these settings configure, or its "module:name"."""
    finds_options: ClassVar[bool] = False
    takes_options: ClassVar[bool] = False

    num_envs: Count = 8
    """Copies of the environment that step together."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            METHODS[cls.name] = cls

    def accepts(self, finder: str) -> bool:
        """Whether this method can start from the options that the method `finder` found."""
        return self.takes_options or finder == self.name


def find_method(name: str) -> type[Method]:
    """The settings class of a method's name, or of "my_module:MySettings"."""
    if name in METHODS:
        return METHODS[name]
    if ":" not in name:
        raise UsageError(
            f"Unknown method {name!r}. {suggest(name, METHODS)} "
            "A method of your own is named my_module:MySettings, or imported first."
        )
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"Could not load the method {name!r}: {error}.") from error
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise UsageError(f"{name} is not a subclass of hierax.settings.Method.")
    return found


def _read_annotations(cls: type) -> dict[str, Any]:
    hints = typing.get_type_hints(cls, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls)}


_annotations: Callable[[type], dict[str, Any]] = functools.cache(_read_annotations)


def _convert(name: str, value: Any, kind: Any) -> Any:
    def refuse(wanted: str) -> UsageError:
        return UsageError(f"{name} must be {wanted}, not {value!r}.")

    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Union:  # only `X | None` is used
        return None if value is None else _convert(name, value, arguments[0])
    if origin is Annotated:
        value = _convert(name, value, arguments[0])
        for limits in arguments[1:]:
            if isinstance(limits, Range) and not limits.low <= value <= limits.high:
                raise refuse(limits.wording)
    elif origin is Literal and value not in arguments:
        raise refuse(f"one of {', '.join(map(str, arguments))}")
    elif origin is tuple:
        items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        return tuple(_convert(name, item, arguments[0]) for item in items)
    elif kind is bool:
        if value not in (True, False):
            raise refuse("true or false")
        return bool(value)
    elif kind in (int, float):
        number: Any = value
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise refuse("a number")
        if not math.isfinite(number) or (kind is int and number % 1):
            raise refuse("a whole number" if kind is int else "finite")
        return kind(number)
    return value
