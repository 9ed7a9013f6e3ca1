"""tyro, set up the same way for every command."""

import argparse
import ast
import dataclasses
import re
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import tyro

from hierax.errors import UsageError
from hierax.settings.base import Settings

Repeated = Annotated[tuple[str, ...], tyro.conf.UseAppendAction]

_registry = tyro.constructors.ConstructorRegistry()


@_registry.primitive_rule
def _whole_numbers(info: tyro.constructors.PrimitiveTypeInfo) -> Any:
    """People write a budget as 1e6."""
    if info.type is not int:
        return None
    return tyro.constructors.PrimitiveConstructorSpec(
        nargs=1,
        metavar="INT",
        instance_from_str=lambda words: _whole(words[0]),
        is_instance=lambda value: isinstance(value, int),
        str_from_instance=lambda value: [str(value)],
    )


def _whole(word: str) -> int:
    if word.isdigit():
        return int(word)
    if not float(word).is_integer():
        raise ValueError(f"{word} is not a whole number")
    return int(float(word))


@dataclass(frozen=True, kw_only=True)
class EnvFlags:
    env_arg: Annotated[Repeated, tyro.conf.arg(metavar="KEY=VALUE")] = ()
    """An argument of the environment, or a built-in world's setting. Repeat it for more."""

    @property
    def env_kwargs(self) -> dict[str, Any]:
        return assignments(self.env_arg, "--env-arg", literal)


def parse[T](
    kind: type[T], command: str, flags: Sequence[str], default: Any = tyro.MISSING_NONPROP
) -> T:
    return tyro.cli(
        kind,
        prog=f"hierax {command}",
        args=flags,
        default=default,
        registry=_registry,
        config=(tyro.conf.OmitArgPrefixes,),
    )


def parse_with[T](
    kind: type[T], starts: Sequence[Settings], command: str, flags: Sequence[str], description: str
) -> tuple[T, dict[str, Any]]:
    """A command's own flags, and the settings that were typed. Each field of `starts` is a flag."""
    fields: list[Any] = [("command", kind)]
    taken: set[str] = set()
    for start in {type(start): start for start in starts}.values():
        hints = typing.get_type_hints(type(start), include_extras=True)
        # A setting that several methods have is one flag.
        repeats = [
            (name, Annotated[hints[name], tyro.conf.Suppress], getattr(start, name))
            for name in taken & {*start.names()}
        ]
        group = (
            dataclasses.make_dataclass(
                "Group", repeats, bases=(type(start),), frozen=True, kw_only=True
            )
            if repeats
            else type(start)
        )
        title = getattr(start, "name", "run").replace("-", "_")
        fields.append((title, group, dataclasses.field(default=group(**vars(start)))))
        taken |= {*start.names()}
    everything = dataclasses.make_dataclass("Flags", fields, namespace={"__doc__": description})
    own, *groups = vars(parse(everything, command, flags)).values()
    typed = {
        re.sub("^--(no-)?|=.*", "", flag).replace("-", "_") for flag in flags if flag[:2] == "--"
    }
    return own, {
        name: value
        for group in reversed(groups)
        for name, value in vars(group).items()
        if name in typed
    }


def peek(flags: Sequence[str], *names: str, nargs: str = "?") -> dict[str, Any]:
    """The values of a few flags, on which the set of all the others depends."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in names:
        parser.add_argument(f"--{name}", nargs=nargs)
    return vars(parser.parse_known_args(flags)[0])


def assignments(pairs: Sequence[str], flag: str, convert: Callable[[str], Any]) -> dict[str, Any]:
    for pair in pairs:
        if "=" not in pair:
            raise UsageError(f"{flag} takes KEY=VALUE, not {pair!r}.")
    return {key.strip(): convert(text) for key, _, text in (pair.partition("=") for pair in pairs)}


def literal(text: str) -> Any:
    """A number, truth value or list where the text is one, and otherwise the text."""
    words = {"true": True, "false": False, "none": None, "null": None}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except ValueError, SyntaxError:
        return text
