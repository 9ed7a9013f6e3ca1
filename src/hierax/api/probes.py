"""The papers' figures that look inside the features and the walk, and not at a learning curve."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from hierax.api.train import specify
from hierax.envs.ctf import CaptureTheFlag
from hierax.envs.maze import Maze
from hierax.envs.tracker import on_screen
from hierax.envs.world import World
from hierax.experience.walk import RandomWalk
from hierax.features.clusters import flattened
from hierax.methods.recipe import Findings
from hierax.methods.stages import Found
from hierax.methods.unified_hrl import subgoal_findings
from hierax.module import evaluate, merge_leading
from hierax.options.subgoals import Subgoals
from hierax.report import maps, plots
from hierax.report.page import Section
from hierax.runs.pictures import Pictures, cell_observations
from hierax.runs.session import Session
from hierax.settings import PPO, SNAC, UnifiedHRL

type Probe = tuple[list[list[str]], list[Section]]

_STEPS = 40_960


def discovered(
    env: str, settings: SNAC, seed: int, steps: int = _STEPS, **env_kwargs: Any
) -> tuple[Any, Found]:
    """The world, and everything that SNAC's stages made in it."""
    spec = specify(
        env, settings, None, None, env_kwargs, {"steps": steps, "seed": seed}, discover_only=True
    )
    with Session(spec) as session:
        found = session.state.found
        while not session.finished:
            session.advance()
    return spec.source.world, found


def scatter_within_arrivals(maze: Maze, found: Found) -> tuple[float, np.ndarray, np.ndarray]:
    """The spread of psi(s, a) among pairs with one next state, over that among one state's actions.

    Also each pair's psi, and its next state.
    """
    cells = np.flatnonzero(maze.floor)
    psi = evaluate(found["successor features"].successor, cell_observations(maze)).swapaxes(1, 2)
    arrivals = np.asarray(maze.moves)[cells]
    within = [psi[arrivals == cell].var(0).sum() for cell in np.unique(arrivals)]
    return (
        float(np.sqrt(np.mean(within) / psi.var(1).sum(1).mean())),
        psi.reshape(arrivals.size, -1),
        arrivals.ravel(),
    )


def bunching(seeds: Iterable[int]) -> Probe:
    table = [["head", "the paper", "spread with one next state / spread over actions (median)"]]
    figure, axes = plots.panels(2, 2, 1, ["dueling", "plain"])
    for dueling, claim, panel in zip((True, False), ("they bunch", "they mix"), axes, strict=True):
        settings = SNAC(dueling=dueling, split=False)
        runs = [
            scatter_within_arrivals(*discovered("four-rooms", settings, seed, goal=False))
            for seed in seeds
        ]
        table.append(
            ["dueling" if dueling else "plain", claim, f"{np.median([run[0] for run in runs]):.2f}"]
        )
        _, psi, arrivals = runs[0]
        shown = np.isin(
            arrivals, [row * 22 + column for row in (14, 15, 16) for column in (4, 5, 6)]
        )
        x, y = flattened(psi[shown]).T
        colours = np.unique(arrivals[shown], return_inverse=True)[1]
        panel.scatter(x, y, s=40, c=colours, cmap="cividis")
    return table, [
        Section(
            "psi(s, a)",
            "The pairs that lead into nine adjacent cells, coloured by that cell.",
            figure,
        )
    ]


def reaction_to_enemy(world: World, model: Any) -> tuple[np.ndarray, np.ndarray]:
    """For each output, the share of its variance that is due to the enemy's cell. Also the outputs.

    They are (enemy's cell, agent's cell, output).
    """
    cells = np.flatnonzero(world.floor)
    state = world.placed(np.tile(cells, len(cells)))
    state.enemies[:, 0] = cells.repeat(len(cells))
    outputs = evaluate(model, world.observe(state, None)).reshape(len(cells), len(cells), -1)
    return outputs.var(0).mean(0) / np.maximum(outputs.var((0, 1)), 1e-20), outputs


def enemy_shares(world: CaptureTheFlag, found: Found) -> dict[str, float]:
    phi, options = found["phi"], found["options"]
    features = reaction_to_enemy(world, phi)[0]
    values = reaction_to_enemy(world, options.network)[1]
    values = values.reshape(*values.shape[:2], len(options.names), -1)[..., 1:]
    advantages = values - values.mean(-1, keepdims=True)
    reactions = advantages.var(0).mean(0).sum(-1) / advantages.var((0, 1)).sum(-1)
    kinds = np.array([name.split()[0] for name in options.names])
    objects = len(phi.reward_weights)
    return {
        "object features": features[:objects].mean(),
        "spatial features": features[objects:].mean(),
    } | {f"{kind} options": reactions[kinds == kind].mean() for kind in ("object", "spatial")}


def enemy_sensitivity(seeds: Iterable[int]) -> Probe:
    runs = [discovered("ctf", SNAC(), seed, enemies=1) for seed in seeds]
    shares = [enemy_shares(*run) for run in runs]
    table = [["part", "the paper", "reaction to the enemy's cell (median)"]] + [
        [
            name,
            "reacts" if name.startswith("object") else "ignores it",
            f"{np.median([s[name] for s in shares]):.2f}",
        ]
        for name in shares[0]
    ]
    world, found = runs[0]
    outputs = reaction_to_enemy(world, found["phi"])[1]
    places = np.linspace(8, len(outputs) - 9, 4).astype(int)
    names = [
        f"{kind}, enemy at {tuple(np.argwhere(world.floor)[place].tolist())}"
        for kind in ("object", "spatial")
        for place in places
    ]
    values = np.concatenate([outputs[places, :, column] for column in (0, -1)]).T
    caption = (
        "One feature of each kind over the agent's cell. In the table, a feature's reaction is the share of its "
        "variance that the enemy's cell explains, and an option's is that share of its advantages."
    )
    figure = maps.value_maps(
        Pictures(Findings(), np.zeros(0), np.asarray(world.floor)), values, names
    )
    return table, [Section("Features as the enemy moves", caption, figure)]


def random_walk(env: str, method: object, seed: int, steps: int) -> list[Section]:
    """Where a uniform walk goes on the screen. For `UnifiedHRL`, also the subgoals that it gives."""
    run = {"steps": steps, "seed": seed, "track_agent": True}
    with Session(specify(env, PPO(), None, None, None, run)) as session:
        layout, walk, rng = session.simulator.layout, session.collector, session.recipe.rng
        length = (steps - walk.steps) // walk.copies.count
        moves = merge_leading(walk.collect(RandomWalk(layout.actions), length)[0])
    assert layout.tracker is not None
    places, screen = on_screen(moves.arrived.values), layout.tracker.background
    pictures = Pictures(Findings(), np.zeros(0), cloud=places, screen=screen)
    caption = f"In {steps:,} steps. The tracker may take an enemy for the agent, which adds places."
    visits = Section("What a random walk visits", caption, maps.visited_cloud(pictures))
    if not isinstance(method, UnifiedHRL):
        return [visits]
    sizes = method.clusters, method.anomalies, method.anomaly_radius
    subgoals = Subgoals.at_random(rng, layout, moves, *sizes).refitted(rng, layout, moves)
    pictures.findings = subgoal_findings(subgoals, moves.arrived, layout)
    return [visits, Section("The subgoals that it finds", figure=maps.structure(pictures))]
