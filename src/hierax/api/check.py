"""`check`: what hierax sees in an environment, and what would go wrong."""

import contextlib
import shlex
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hierax.envs.copies import Copies
from hierax.envs.simulator import Simulator
from hierax.envs.source import Env, find_env
from hierax.envs.world import UNSAID
from hierax.experience import drivers
from hierax.experience.history import joined
from hierax.experience.policy import Transition
from hierax.experience.walk import HeldActions
from hierax.learners.restless import fingerprints
from hierax.module import take
from hierax.runs.success import Episode, success_rate
from hierax.settings import RunSettings

_SECONDS, _MOST_STEPS, _CHUNK = 3.0, 20_000, 50
_SLOW = 500
"""Steps a second below which the default budget is too long to suggest."""


@dataclass(frozen=True)
class Checkup:
    facts: dict[str, str]
    problems: list[str]
    """What does not stop a run, but would spoil it. Anything worse raises a `UsageError`."""
    command: str

    def __str__(self) -> str:
        facts = (f"{name + ':':<10}{text}" for name, text in self.facts.items())
        problems = [f"Problem: {text}" for text in self.problems] or ["No problem was found."]
        return "\n".join([*facts, "", *problems, f"Try: {self.command}"])


def check(
    env: Env, *, env_kwargs: Mapping[str, Any] | None = None, max_episode_steps: int | None = None
) -> Checkup:
    """Walk at random in one copy of `env` for a few seconds, and describe what came back."""
    settings = RunSettings(max_episode_steps=max_episode_steps)
    source = find_env(env, env_kwargs, max_episode_steps)
    with contextlib.closing(Simulator(source, settings)) as simulator:
        copies = simulator.open(1)
        first, _, _ = _walk(copies, _CHUNK)
        steps, verdicts, speed = _walk(copies, _MOST_STEPS)
    repeats = _same(first, take(steps, slice(_CHUNK)))
    ends = np.flatnonzero(steps.ended) + 1
    lengths, count = np.diff(ends, prepend=0), len(steps.reward)
    pieces = zip(np.split(steps.reward, ends), ends, strict=False)
    episodes = [
        Episode(paid, bool(steps.terminated[end - 1]), int(verdicts[end - 1]))
        for paid, end in pieces
    ]
    declares = bool((verdicts != UNSAID).any())
    rate = success_rate(episodes, None, declares) if episodes else 0.0
    distinct = len(set(fingerprints(steps.arrived)))
    masked = "" if steps.arrived.mask.all() else ", masked through info"

    facts = {
        "Spaces": simulator.layout.describe() + masked,
        "Walk": f"{count:,} random steps at {speed:,.0f} a second, with {distinct:,} different observations",
        "Episodes": _episode_words(lengths, int(steps.truncated.sum()), simulator.time_limit),
        "Rewards": f"from {steps.reward.min():g} to {steps.reward.max():g}; "
        f"{np.count_nonzero(steps.reward > 0):,} steps paid more than 0",
        "Success": "no rule, because it pays to stay alive. Set --success-return"
        if rate is None
        else f"{rate:.1%} of random episodes, by {'info[is_success]' if declares else 'the last reward'}",
        "Seeding": "one seed repeats" if repeats else "one seed does not repeat",
    }
    endless = simulator.time_limit is None and bool((lengths >= simulator.step_cap).all())
    suspicions = {
        "Runs will not repeat. Call super().reset(seed=seed), and draw only from self.np_random.": not repeats,
        "No episode ended, and no time limit is declared. Set --max-episode-steps.": endless,
        "The observation never changed, so no action can depend on it.": distinct == 1,
        "The same observation always came back after an ending, as if step had already reset. "
        "Return the final observation: hierax resets.": _resets_itself(steps),
        "Some numbers are too large for float32 to show their changes. Subtract an offset.": bool(
            np.abs(steps.arrived.values).max(initial=0) > 2**24
        ),
    } | {f"The text field {name!r} is not read.": True for name in simulator.layout.dropped}

    words = ["hierax", "train", source.name]
    for name, value in source.kwargs.items():
        words += ["--env-arg", f"{name}={value}"]
    if limit := max_episode_steps or 1000 * endless:
        words += ["--max-episode-steps", str(limit)]
    if rate == 0:
        words += ["--stop-at-success", "0.9"]
    if speed < _SLOW:
        words += ["--steps", "20000"]
    return Checkup(facts, [text for text, holds in suspicions.items() if holds], shlex.join(words))


def _walk(copies: Copies, most: int) -> tuple[Transition, np.ndarray, float]:
    """The steps, the verdict on each, and their speed. Every call uses the same seed."""
    rng = np.random.default_rng(0)
    chunks: list[Transition] = []
    position, verdicts = drivers.start(copies, rng), []
    started = time.perf_counter()
    while len(chunks) * _CHUNK < most and time.perf_counter() < started + _SECONDS:
        position, rollout = drivers.run(copies, HeldActions(), position, _CHUNK, rng)
        chunks.append(take(rollout.transitions, (slice(None), 0)))
        verdicts.append(rollout.success[:, 0])
    speed = len(chunks) * _CHUNK / (time.perf_counter() - started)
    return joined(chunks), np.concatenate(verdicts), speed


def _same(one: Transition, other: Transition) -> bool:
    paid_alike = np.array_equal(one.reward, other.reward)
    return paid_alike and fingerprints(one.arrived) == fingerprints(other.arrived)


def _resets_itself(steps: Transition) -> bool:
    ends = np.flatnonzero(steps.terminated[:-1] & ~steps.stalled[:-1])
    final, fresh = take(steps.arrived, ends), take(steps.observation, ends + 1)
    return len(ends) >= 5 and fingerprints(final) == fingerprints(fresh)


def _episode_words(lengths: np.ndarray, timed_out: int, limit: int | None) -> str:
    declared = f"the time limit is {limit:,}" if limit else "no time limit is declared"
    if not len(lengths):
        return f"none ended; {declared}"
    spread = f"{lengths.min():,} to {lengths.max():,} steps, median {np.median(lengths):,.0f}"
    return f"{len(lengths):,} of {spread}; {timed_out:,} ran out of time; {declared}"
