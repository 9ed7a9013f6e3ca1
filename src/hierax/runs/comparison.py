"""The results of a comparison: one row a run, and one line of statistics a method."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from hierax.errors import UsageError
from hierax.runs.folder import RunFolder
from hierax.runs.statistics import Arrivals, first_reaching, iqm_interval
from hierax.runs.sweep import Outcome
from hierax.runs.tables import to_csv
from hierax.settings.record import read_json
from hierax.storage import FORMAT_VERSION, check_format, write_atomically

INDEX = "comparison.json"
_MEASURED = (
    "steps",
    "episodes",
    "discovery_steps",
    "first_reward_step",
    "success_rate",
    "mean_return",
    "coverage",
    "wall_seconds",
)


class Entry(NamedTuple):
    env: str
    label: str
    seed: int
    folder: str
    """Relative to the comparison's folder."""


@dataclass(frozen=True)
class Comparison:
    outcomes: dict[Entry, Outcome]
    measure: str = "success_rate"
    threshold: float = 0.9

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Every run that the folder has been asked for, as it stands on disk."""
        index = read_json(folder / INDEX)
        if index is None:
            raise UsageError(f"{folder} is not a comparison's folder: it has no {INDEX}.")
        check_format(index["format"], str(folder / INDEX))
        outcomes = {}
        for *fields, error in index["runs"]:
            entry = Entry(*fields)
            run = RunFolder(folder / entry.folder)
            summary = run.summary() or {}
            unfinished = None if summary.get("finished") else "It has not finished."
            outcomes[entry] = Outcome(summary, run.rows(), error or unfinished)
        return cls(outcomes, index["measure"], index["threshold"])

    def write(self, folder: Path) -> None:
        runs = [
            [*entry, outcome.error if not outcome.summary else None]
            for entry, outcome in self.outcomes.items()
        ]
        index = {
            "format": FORMAT_VERSION,
            "measure": self.measure,
            "threshold": self.threshold,
            "runs": runs,
        }
        write_atomically(folder / INDEX, json.dumps(index, indent=1))
        write_atomically(folder / "results.csv", to_csv(self.rows, list(self.rows[0])))

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The rows of results.csv."""
        rows = []
        for entry, outcome in self.outcomes.items():
            arrival = first_reaching(outcome.curve, self.measure, self.threshold)
            rows.append(
                {"env": entry.env, "method": entry.label, "seed": entry.seed}
                | {name: outcome.summary.get(name) for name in _MEASURED}
                | {
                    "steps_to_threshold": arrival if math.isfinite(arrival) else None,
                    "error": outcome.error,
                }
            )
        return rows

    @property
    def failures(self) -> list[str]:
        failed = (
            (entry, outcome.error) for entry, outcome in self.outcomes.items() if outcome.error
        )
        return [f"{e.label}, seed {e.seed}, on {e.env}: {error}" for e, error in failed]

    def groups(self) -> dict[tuple[str, str], list[Outcome]]:
        """The seeds of each (environment, method), in the order in which they were asked for."""
        groups: dict[tuple[str, str], list[Outcome]] = {}
        for entry, outcome in self.outcomes.items():
            groups.setdefault((entry.env, entry.label), []).append(outcome)
        return groups

    def arrivals(self, seeds: list[Outcome], unit: str = "steps") -> Arrivals:
        times = [first_reaching(seed.curve, self.measure, self.threshold, unit) for seed in seeds]
        return Arrivals.of(times, max(seed.summary.get("budget", 0) for seed in seeds))

    def table(self) -> list[list[str]]:
        goal = f"{self.measure.replace('_', ' ')} {self.threshold:g}"
        lines = [
            [
                "env",
                "method",
                "failed",
                "success IQM [95%]",
                "return IQM [95%]",
                f"reach {goal}",
                "median steps",
                "median episodes",
                "seconds",
            ]
        ]
        for (env, label), seeds in self.groups().items():
            done = [seed.summary for seed in seeds if not seed.error]
            arrivals = self.arrivals(seeds)
            lines.append(
                [
                    env,
                    label,
                    str(len(seeds) - len(done)),
                    *(
                        _interval([s[key] for s in done if s[key] is not None])
                        for key in ("success_rate", "mean_return")
                    ),
                    f"{arrivals.arrived} of {len(seeds)}",
                    _count(arrivals.median),
                    _count(self.arrivals(seeds, "episodes").median),
                    f"{np.median([s['wall_seconds'] for s in done]):.1f}" if done else "-",
                ]
            )
        return lines

    def __str__(self) -> str:
        return "\n".join(
            [markdown(self.table()), *(f"FAILED {failure}" for failure in self.failures)]
        )


def markdown(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [table[0], ["-" * width for width in widths], *table[1:]]
    return "\n".join(
        f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines
    )


def _interval(scores: list[float]) -> str:
    return "{:.3g} [{:.3g}, {:.3g}]".format(*iqm_interval(scores)) if scores else "-"


def _count(value: float) -> str:
    return f"{value:,.0f}" if math.isfinite(value) else "never"
