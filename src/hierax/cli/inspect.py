"""`hierax eval`, `report`, `check` and `list`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

import hierax
from hierax.cli.parsing import EnvFlags, parse
from hierax.settings import METHODS
from hierax.settings.figures import FIGURES
from hierax.settings.worlds import BUILT_IN_WORLDS

Folder = Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="DIR")]


@dataclass(frozen=True, kw_only=True)
class EvalFlags(EnvFlags):
    """Play a saved agent."""

    folder: Folder
    """The run folder."""
    env: str | None = None
    """By default, the environment that it was trained in."""
    episodes: Annotated[int, tyro.conf.arg(aliases=["--eval-episodes"])] = 100
    """Episodes to play."""
    seed: int = 0
    """Of the environment and of the agent's draws."""
    choice: Literal["as-trained", "greedy", "sampled"] = "as-trained"
    """Whether the agent always takes its best choice."""
    gif: Path | None = None
    """Record one more episode in this file."""


@dataclass(frozen=True, kw_only=True)
class ReportFlags:
    """Write report.html again from the stored data."""

    folder: Folder
    """The folder of a run or of a comparison."""
    figures: Literal["pdf", "svg", "png"] | None = None
    """Also write each figure to DIR/figures in this format."""


@dataclass(frozen=True, kw_only=True)
class CheckFlags(EnvFlags):
    """Say how hierax sees an environment, and what would go wrong."""

    env: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="ENV")]
    """A built-in world, a map file, a Gymnasium id, or my_module:make."""
    max_episode_steps: int | None = None
    """The time limit of an episode. By default the environment's own."""


@dataclass(frozen=True)
class ListFlags:
    """List the built-in environments, the methods and the papers' figures."""


def run_eval(flags: Sequence[str]) -> None:
    given = parse(EvalFlags, "eval", flags)
    hierax.use_compilation_cache()
    result = hierax.evaluate(
        given.folder,
        given.env,
        env_kwargs=given.env_kwargs,
        episodes=given.episodes,
        seed=given.seed,
        greedy=None if given.choice == "as-trained" else given.choice == "greedy",
        gif=given.gif,
    )
    for name, value in result.items():
        print(f"{name}: {'null' if value is None else f'{value:g}'}")


def run_report(flags: Sequence[str]) -> None:
    given = parse(ReportFlags, "report", flags)
    print(hierax.write_report(given.folder, given.figures))


def run_check(flags: Sequence[str]) -> None:
    given = parse(CheckFlags, "check", flags)
    hierax.use_compilation_cache()
    limit = given.max_episode_steps
    print(hierax.check(given.env, env_kwargs=given.env_kwargs, max_episode_steps=limit))


def run_list(flags: Sequence[str]) -> None:
    parse(ListFlags, "list", flags)
    methods = {
        name + "*" * kind.finds_options: (kind.__doc__ or "").splitlines()[0]
        for name, kind in METHODS.items()
    }
    others = {
        "PATH": "a map file",
        "ID": "a Gymnasium id: MountainCar-v0, my_module:MyEnv-v0, MiniGrid-..., ALE/...",
        "my_module:make": "a function that returns a gymnasium.Env",
    }
    sections = {
        "Environments": BUILT_IN_WORLDS | others,
        "Methods (* finds options)": methods,
        "Figures": FIGURES,
    }
    for title, entries in sections.items():
        print(title, *(f"  {name:<20}{text}" for name, text in entries.items()), "", sep="\n")
