"""The command line: flags to calls. Nothing heavy is imported until a command runs."""

import importlib
import logging
import sys
from collections.abc import Sequence

from hierax.errors import UsageError, suggest

COMMANDS = {
    "train": ("learn", "learn a task, and write a run folder"),
    "discover": ("learn", "learn options only"),
    "eval": ("inspect", "play a saved agent"),
    "compare": ("compare", "run methods x seeds, and compare them"),
    "reproduce": ("compare", "make one of the papers' figures"),
    "report": ("inspect", "write report.html again from the stored data"),
    "check": ("inspect", "say how hierax sees an environment, and what would go wrong"),
    "list": ("inspect", "environments, methods and figures"),
}
"""Each command's module, which has a function `run_<command>`, and its line of help."""


def main(arguments: Sequence[str] | None = None) -> int:
    command, *flags = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help"):
        print(_help())
        return 0
    if command == "--version":
        print(importlib.import_module("importlib.metadata").version("hierax"))
        return 0
    logging.basicConfig(format="%(message)s")
    # As under `python -m`, so that my_module:make is found beside the user.
    sys.path.append("")
    try:
        if command not in COMMANDS:
            raise UsageError(f"Unknown command {command!r}. {suggest(command, COMMANDS)}")
        module = importlib.import_module(f"hierax.cli.{COMMANDS[command][0]}")
        return getattr(module, f"run_{command}")(flags) or 0
    except UsageError as error:
        print(f"hierax: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("hierax: stopped. The same command goes on from what was saved.", file=sys.stderr)
        return 130


def _help() -> str:
    lines = [f"  {name:<11}{text}" for name, (_, text) in COMMANDS.items()]
    return "\n".join(
        [
            "usage: hierax COMMAND [flags]\n",
            "Option discovery and hierarchical reinforcement learning.\n",
            *lines,
            "\nTry: hierax train MountainCar-v0",
            "`hierax COMMAND --help` lists its flags, and `hierax train --method M --help` those of M.",
        ]
    )
