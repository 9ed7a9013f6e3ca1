"""Training itself. It maps a specification and a checkpoint to a later one, and touches no path."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from hierax import storage
from hierax.envs.copies import TrackedCopies
from hierax.envs.layout import Observation
from hierax.envs.simulator import Simulator
from hierax.envs.world_env import draw
from hierax.errors import UsageError
from hierax.experience.collector import Collector
from hierax.features.tracking import find_agent
from hierax.methods.recipe import Context, build
from hierax.runs.agent import OptionSet, SavedAgent
from hierax.runs.examiner import Examiner, Row, Scores
from hierax.runs.pictures import Pictures, cell_observations
from hierax.runs.spec import Spec

_METHOD_STREAM, _ENVIRONMENT_STREAM = 0, 1


class Status(NamedTuple):
    phase: str
    steps: int
    budget: int
    latest: Row | None


@dataclass(frozen=True)
class Snapshot:
    """A run as it stands, ready to be sent to whoever writes its folder."""

    summary: dict[str, Any]
    rows: list[Row]
    spaces: str
    files: dict[str, bytes]


class Session:
    def __init__(self, spec: Spec, checkpoint: bytes | None = None) -> None:
        self.spec = spec
        self.finished = False
        self._started = time.perf_counter()
        layout = spec.options.layout if spec.options else None
        self.simulator = Simulator(spec.source, spec.settings, layout)
        try:
            self._open(storage.loads(checkpoint) if checkpoint else None)
        except BaseException:
            self.simulator.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.simulator.close()

    def _open(self, saved: dict[str, Any] | None) -> None:
        spec, simulator, seed = self.spec, self.simulator, self.spec.settings.seed
        if saved:
            simulator.adopt(saved["layout"])
        copies = simulator.open(spec.method.num_envs, training=True)
        rng = np.random.default_rng([seed, _ENVIRONMENT_STREAM])
        self.collector = Collector(copies, simulator.places, rng)
        self._exact = not saved or (self.collector.restore(saved["collector"]) and saved["exact"])
        if spec.settings.track_agent and not simulator.layout.tracker:
            self._track_agent()
        self._earlier_seconds = saved["seconds"] if saved else 0.0
        context = Context(
            replace(
                simulator.layout,
                image_encoder=spec.settings.image_encoder,
                stacked_frames=simulator.stacked_frames,
            ),
            self.collector,
            saved["rng"] if saved else np.random.default_rng([seed, _METHOD_STREAM]),
            spec.settings.steps,
            spec.options.options if spec.options else None,
            spec.discover_only,
        )
        self.recipe = build(spec.method, context)
        self.state = saved["state"] if saved else self.recipe.init()
        scores = saved["scores"] if saved else Scores()
        self._examiner = Examiner(spec.settings, simulator, self.collector, scores)

    def _track_agent(self) -> None:
        simulator = self.simulator
        if simulator.stacked_frames < 2 or self.spec.options:
            raise UsageError(
                "track_agent needs stacked grey frames, as an Atari game or FrameStackObservation "
                "gives, and no options that were found without it."
            )
        tracker = find_agent(self.collector, self.spec.settings.steps)
        tracker = replace(tracker, platformer=self.spec.settings.platformer)
        simulator.adopt(simulator.layout.through(tracker))
        self.collector.change_copies(TrackedCopies(self.collector.copies, simulator.layout))

    @property
    def rows(self) -> list[Row]:
        return self._examiner.scores.rows

    def advance(self, stopped: Callable[[], bool] = bool) -> None:
        """One short round of training, or one evaluation."""
        examiner, settings = self._examiner, self.spec.settings
        evaluates = settings.eval_episodes and not self.spec.discover_only
        busy = self.recipe.busy(self.state)
        if self._solved() or (self._spent() and not busy):
            if evaluates and (not self.rows or self.rows[-1]["steps"] < self.collector.steps):
                self._evaluate(True, stopped)
            else:
                self.finished = True
        elif evaluates and not self._spent() and examiner.is_due() and not self._mid_episode():
            self._evaluate(False, stopped)
        else:
            self.state = self.recipe.advance(self.state, settings.steps - self.collector.steps)

    def status(self) -> Status:
        latest = self.rows[-1] if self.rows else None
        return Status(
            self.recipe.phase(self.state), self.collector.steps, self.spec.settings.steps, latest
        )

    def agent(self) -> SavedAgent:
        return SavedAgent(self.simulator.layout, self.recipe.policy(self.state))

    def options(self) -> OptionSet | None:
        options = self.recipe.options(self.state)
        given = self.spec.options
        if options is None or (given and self.spec.method.takes_options):
            return given
        steps = self.recipe.discovery_steps(self.state) + (given.steps if given else 0)
        return OptionSet(self.simulator.layout, options, self.spec.method.name, steps)

    def summary(self) -> dict[str, Any]:
        spec, scores = self.spec, self._examiner.scores
        latest = self.rows[-1] if self.rows else {}
        return {
            "env": spec.source.name,
            "method": spec.method.name,
            "seed": spec.settings.seed,
            "steps": self.collector.steps,
            "episodes": self.collector.episodes,
            "discovery_steps": self.recipe.discovery_steps(self.state),
            "inherited_steps": spec.options.steps if spec.options else 0,
            "eval_steps": scores.steps,
            "first_reward_step": self.collector.first_reward_step,
            "success_rate": latest.get("success_rate"),
            "mean_return": latest.get("mean_return"),
            "coverage": self._examiner.coverage(),
            "wall_seconds": round(self._seconds(), 3),
            "budget": spec.settings.steps,
            "finished": self.finished,
            "phase": self.recipe.phase(self.state),
            "notes": self._notes(),
        }

    def snapshot(self, with_pictures: bool) -> Snapshot:
        checkpoint = {
            "layout": self.simulator.layout,
            "collector": self.collector.save(),
            "rng": self.recipe.rng,
            "state": self.state,
            "scores": self._examiner.scores,
            "exact": self._exact,
            "seconds": self._seconds(),
        }
        trees = {
            "checkpoint": checkpoint,
            "agent": None if self.spec.discover_only else self.agent(),
            "options": self.options() if with_pictures else None,
            "pictures": self._pictures() if with_pictures else None,
        }
        files = {
            f"{name}.npz": storage.dumps(tree) for name, tree in trees.items() if tree is not None
        }
        return Snapshot(self.summary(), list(self.rows), self.simulator.layout.describe(), files)

    def _evaluate(self, final: bool, stopped: Callable[[], bool]) -> None:
        row = self._examiner.evaluate(self.recipe.policy(self.state), final, stopped)
        if row and row["success_rate"] is None and self.spec.settings.stop_at_success is not None:
            raise UsageError(
                "stop_at_success needs a rule for success, and this environment pays for staying "
                "alive. Set success_return to the return that counts as solved."
            )

    def _spent(self) -> bool:
        """A last short round is compiled for itself, which a sliver of the budget does not repay."""
        budget, method = self.spec.settings.steps, self.spec.method
        left = budget - self.collector.steps
        if self.spec.discover_only and self.recipe.discovery_is_over(self.state):
            return True
        return left < method.num_envs or left < min(
            budget / 100, self.recipe.round_steps(self.state)
        )

    def _solved(self) -> bool:
        wanted = self.spec.settings.stop_at_success
        return (
            wanted is not None
            and bool(self.rows)
            and (self.rows[-1]["success_rate"] or 0) >= wanted
        )

    def _mid_episode(self) -> bool:
        waits = self._examiner.borrows and self.recipe.pauses_between_episodes
        return waits and not self.collector.between_episodes

    def _seconds(self) -> float:
        return self._earlier_seconds + time.perf_counter() - self._started

    def _notes(self) -> list[str]:
        notes = [f"The text field {name!r} is not read." for name in self.simulator.layout.dropped]
        if self._solved():
            notes.append("It stopped on success. To go on, set stop_at_success to None.")
        if not self._exact:
            notes.append(
                "The resume was not exact: this environment's state cannot be restored, so the "
                "run went on with new episodes."
            )
        if capped := self._examiner.scores.capped_episodes:
            notes.append(
                f"{capped} episodes of the last evaluation were capped at {self.simulator.step_cap:,} "
                "steps, because the environment has no time limit. max_episode_steps sets one."
            )
        return notes + self.recipe.notes(self.state)

    def _pictures(self) -> Pictures:
        world, options = self.spec.source.world, self.recipe.options(self.state)
        cells: Observation | None = None
        if world is not None and self.simulator.world is not None:
            cells = cell_observations(world)
        pictures = Pictures(self.recipe.findings(self.state, cells), self.collector.visits)
        if tracker := self.simulator.layout.tracker:
            pictures.screen = tracker.background
        if world is not None and cells is not None:
            pictures.floor, pictures.arrows = np.asarray(world.floor), np.array(world.arrows)
            pictures.background = np.asarray(draw(world, world.placed(np.array([-1]))))[0]
            pictures.episode = self._examiner.scores.last_path
            if options is not None:
                pictures.add_options(jax.device_put(options), cells)
        elif (visited := self.collector.sample) is not None:
            pictures.add_cloud(
                options and jax.device_put(options), visited, self._examiner.scores.last_sights
            )
        return pictures


def run_segment(spec: Spec, checkpoint: bytes | None, seconds: float) -> Snapshot:
    """Train for about this long. This is all that a cluster's worker does."""
    with Session(spec, checkpoint) as session:
        deadline = time.monotonic() + seconds
        while True:
            session.advance()
            if session.finished or time.monotonic() > deadline:
                return session.snapshot(with_pictures=session.finished)
