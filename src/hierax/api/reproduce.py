"""`reproduce`: the papers' figures, at their seed counts, beside their values."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from hierax.api import probes
from hierax.api.compare import compare
from hierax.api.train import Folder
from hierax.errors import UsageError, suggest
from hierax.report.comparison_page import write_comparison_report
from hierax.report.page import Section, write_page
from hierax.report.run_page import picture_sections
from hierax.runs.comparison import Comparison, markdown
from hierax.runs.folder import RunFolder, claimed
from hierax.runs.pictures import Pictures
from hierax.runs.sweep import Outcome
from hierax.settings import DQN, PPO, SNAC, Method, SFEigenoptions, UnifiedHRL
from hierax.settings.figures import FIGURES

_FIRST_SEED = 100
"""Defaults were tuned on seeds below this."""


@dataclass(frozen=True)
class Curves:
    """A figure of learning curves."""

    env: str
    methods: dict[str, tuple[str | Method, str]]
    """Each label's settings, and the paper's value."""
    quantity: str
    ours: Callable[[Comparison, list[Outcome]], str]
    seeds: int
    steps: int
    threshold: float
    settings: dict[str, Any] = field(default_factory=dict)
    walk_steps: int = 0
    """Of a random walk that is drawn on the screen."""


def _episodes(comparison: Comparison, seeds: list[Outcome]) -> str:
    median = comparison.arrivals(seeds, "episodes").median
    return f"{median:,.0f}" if math.isfinite(median) else "never"


def _final(*measures: str) -> Callable[[Comparison, list[Outcome]], str]:
    return lambda _, seeds: " / ".join(
        f"{np.median([seed.summary.get(measure) or 0 for seed in seeds]):.2f}"
        for measure in measures
    )


_OTHERS, _BETWEEN = "1,800 to 2,750", "between 0.15 and 0.38"
_CTF = functools.partial(
    Curves,
    "ctf",
    quantity="final win rate",
    ours=_final("success_rate"),
    seeds=10,
    steps=500_000,
    threshold=0.55,
    settings={"eval_episodes": 256},
)
_ATARI = {"env_kwargs": {"life_ends_episode": True}, "measure": "mean_return"}
_ALIEN: dict[str, Any] = {"hidden": (256,), "learning_rate": 1e-3, "clip": 0.1}
_ROOM: dict[str, Any] = {"num_envs": 16, "hidden": (128, 128), "waves": 16, "replay_size": 200_000}
_ROOM_HRL = UnifiedHRL(
    **_ROOM, clusters=32, anomalies=16, anomaly_radius=2, recent_steps=100_000, refit_steps=8192,
    random_subgoal_steps=40_000, option_length=100, controller_epsilon=0.3, controller_rate=1e-3,
    steps_per_update=16, exploration_steps=100_000,
)  # fmt: skip
CURVES = {
    "snac-2": Curves(
        "four-rooms",
        {"snac": ("snac", "1,100")}
        | {name: (name, _OTHERS) for name in ("sf-eigenoptions", "laplacian", "covering", "diayn")}
        | {"ppo": ("ppo", "2,750")},
        "episodes to 0.9 success", _episodes, 25, 300_000, 0.9, {"eval_every": 5000},
    ),
    "snac-5": _CTF(
        {"snac": ("snac", "0.38"), "sf-eigenoptions": ("sf-eigenoptions", "0.15"), "ppo": ("ppo", "0.03")}
        | {name: (name, "not run") for name in ("ppo-repeat", "random-options")}
    ),
    "snac-6": _CTF(
        {
            "snac": (SNAC(paper=True), "0.38"),
            "no-pca": (SNAC(paper=True, directions="eigen"), _BETWEEN),
            "no-split": (SNAC(paper=True, split=False), _BETWEEN),
            "k-means": (SNAC(paper=True, split=False, directions="kmeans"), _BETWEEN),
            "dueling-eigen": (SNAC(paper=True, split=False, directions="eigen"), "near 0.15"),
            "no-dueling": (SNAC(paper=True, dueling=False), "not reported"),
        }
    ),
    "snac-7": Curves(
        "ALE/Alien-v5",
        {
            "snac": (SNAC(**_ALIEN, successor_updates=1000), "about 620"),
            "sf-eigenoptions": (SFEigenoptions(**_ALIEN, successor_updates=1000), "below snac"),
            "ppo": (PPO(**_ALIEN), "below snac"),
        },
        "final score", _final("mean_return"), 3, 2_000_000, 620, _ATARI, 20_000,
    ),
    "unified-3": Curves(
        "ALE/MontezumaRevenge-v5",
        {
            "unified-hrl": (_ROOM_HRL, "about 375"),
            "random-meta": (replace(_ROOM_HRL, random_meta=True), "not run"),
            "dqn": (DQN(**_ROOM), "0"),
        },
        "final score", _final("mean_return"), 3, 2_500_000, 400,
        _ATARI | {"track_agent": True, "platformer": True, "max_episode_steps": 1500}, 100_000,
    ),
    "unified-2": Curves(
        "key-lock",
        {
            "unified-hrl": ("unified-hrl", "1.00 / 0.96 to 1.00 / near 50"),
            "random-meta": (UnifiedHRL(random_meta=True), "coverage 0.67"),
            "dqn": ("dqn", "the key, and not the lock"),
            "dqn-tuned": (DQN(n_step=1, epsilon=0.3, gamma=0.95, waves=32), "not run"),
            "random-walk": (DQN(epsilon=1, warmup_steps=10**12, greedy=False), "the least coverage"),
        },
        "coverage / success / return", _final("coverage", "success_rate", "mean_return"), 10, 200_000, 0.95,
        {"env_kwargs": {"hide_key": True}, "eval_every": 10_000},
    ),
}  # fmt: skip
_PROBES = {"snac-3": probes.bunching, "snac-4": probes.enemy_sensitivity}


def _first_pictures(pictures: Pictures) -> list[Section]:
    """The method's main picture, and its bars."""
    first, *others = picture_sections(pictures)
    return [first, *(section for section in others if section.title in pictures.findings.bars)]


def reproduce(
    figure: str, out: Folder | None = None, *, quick: bool = False, **compare_settings: Any
) -> str:
    """Write a figure's report into `out`, and return its table beside the paper's values.

    `quick` takes two seeds and a fifth of the steps. Other arguments go to `compare`.
    """
    if figure not in FIGURES:
        raise UsageError(f"Unknown figure {figure!r}. {suggest(figure, FIGURES)}")
    folder = Path(out or f"runs/{figure}{'-quick' * quick}").expanduser()
    if figure in _PROBES:
        with claimed(folder, "report.html"):
            table, pictures = _PROBES[figure](
                range(_FIRST_SEED, _FIRST_SEED + (2 if quick else 10))
            )
            write_page(
                folder,
                figure,
                FIGURES[figure],
                [],
                [Section("Beside the paper", table=table), *pictures],
            )
        return f"{markdown(table)}\n\nReport: {folder / 'report.html'}"

    curves = CURVES[figure]
    seeds = range(_FIRST_SEED, _FIRST_SEED + (2 if quick else curves.seeds))
    methods = {label: method for label, (method, _) in curves.methods.items()}
    settings = {
        "steps": curves.steps // (5 if quick else 1),
        "threshold": curves.threshold,
        **curves.settings,
    }
    comparison = compare(curves.env, methods, seeds, out=folder, **settings | compare_settings)
    table = [["method", f"the paper: {curves.quantity}", "hierax (median)"]] + [
        [label, curves.methods[label][1], curves.ours(comparison, outcomes)]
        for (_, label), outcomes in comparison.groups().items()
        if label in methods
    ]
    first = next(iter(methods))
    pictures = RunFolder(folder / first / f"seed-{_FIRST_SEED}").tree("pictures")
    extra = [
        Section("Beside the paper", FIGURES[figure], table=table),
        *(_first_pictures(pictures) if pictures else []),
    ]
    if curves.walk_steps:
        steps = curves.walk_steps // (5 if quick else 1)
        extra += probes.random_walk(curves.env, methods[first], _FIRST_SEED, steps)
    write_comparison_report(folder, comparison, extra=extra)
    return f"{comparison}\n\n{markdown(table)}\n\nReport: {folder / 'report.html'}"
