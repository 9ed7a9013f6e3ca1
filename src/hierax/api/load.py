"""Using what a run left: `load`, `load_options`, `evaluate`; and `make_env`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from PIL import Image

from hierax.envs.copies import blaming_environment
from hierax.envs.simulator import Simulator
from hierax.envs.source import Env, Source, find_env
from hierax.errors import UsageError
from hierax.report import animation
from hierax.runs.agent import Agent, OptionSet
from hierax.runs.evaluation import open_copies, play, score
from hierax.runs.folder import RunFolder
from hierax.settings import RunSettings
from hierax.storage import write_atomically

_MOST_FRAMES = 2000


def make_env(env: Env, /, **kwargs: Any) -> gymnasium.Env:
    """Any environment that hierax accepts, as a `gymnasium.Env`."""
    render = {"render_mode": kwargs.pop("render_mode")} if "render_mode" in kwargs else {}
    return find_env(env, kwargs).make(**render)


def load(folder: str | os.PathLike[str], greedy: bool | None = None, seed: int = 0) -> Agent:
    """The agent of a run. It acts as it was evaluated, unless `greedy` says otherwise."""
    return Agent(_saved(folder, "agent", "`hierax train` makes one"), greedy, seed)


def load_options(folder: str | os.PathLike[str]) -> OptionSet:
    """The options that a run found or was given."""
    return _saved(folder, "options", "its method finds none, or the run has not finished")


def evaluate(
    folder: str | os.PathLike[str],
    env: Env | None = None,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    episodes: int = 100,
    seed: int = 0,
    greedy: bool | None = None,
    gif: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Play a saved agent, by default in the environment that it was trained in."""
    run_folder = RunFolder(folder)
    record = run_folder.record()
    settings = RunSettings().changed(record["run_settings"] | {"seed": seed, "env_workers": 0})
    if episodes < 1:
        raise UsageError(f"episodes must be at least 1, not {episodes}.")
    agent = load(folder, greedy, seed)
    recorded = record["env_kwargs"] if env in (None, record["env"]) else {}
    env = _recorded_env(run_folder, record) if env is None else env
    source = find_env(env, recorded | dict(env_kwargs or {}), settings.max_episode_steps)
    simulator = Simulator(source, settings, agent.layout)
    try:
        copies = open_copies(simulator, episodes, record["method_settings"]["num_envs"])
        played = play(copies, agent.policy, episodes, np.random.default_rng(seed))
    finally:
        simulator.close()
    if gif is not None:
        _record_gif(source, agent, seed, min(simulator.step_cap, _MOST_FRAMES), Path(gif))
    scored = score(played, simulator, settings.success_return, played.declares_success)
    return {"episodes": episodes, **scored}


def _saved(folder: str | os.PathLike[str], name: str, reason: str) -> Any:
    run_folder = RunFolder(folder)
    run_folder.record()
    if (tree := run_folder.tree(name)) is None:
        raise UsageError(f"{run_folder.path} holds no {name}: {reason}.")
    return tree


def _recorded_env(folder: RunFolder, record: dict[str, Any]) -> Env:
    if (folder.path / "map.txt").exists():
        return folder.path / "map.txt"
    if ":" in record["env"]:
        raise UsageError(
            f"This run's environment is {record['env']}, and hierax imports no module that a "
            f"folder names. If you trust it, pass it yourself: --env {record['env']}"
        )
    return record["env"]


def _record_gif(source: Source, agent: Agent, seed: int, most: int, path: Path) -> None:
    env = source.make(render_mode="rgb_array")
    with blaming_environment("render"), env:
        observation, info = env.reset(seed=seed)
        frames: list[Any] = [env.render()]
        agent.reset()
        for _ in range(most):
            observation, _, *ended, info = env.step(agent.act(observation, info.get("action_mask")))
            frames.append(env.render())
            if any(ended):
                break
        images = [Image.fromarray(frame) for frame in frames]
    write_atomically(
        path, animation.gif(images, 1000 / min(env.metadata.get("render_fps", 12), 50))
    )
