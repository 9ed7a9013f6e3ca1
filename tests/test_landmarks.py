import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from toys import Corridor, Counter, collector, finished_session, play

import hierax
from hierax.envs.layout import Field, Layout
from hierax.experience.walk import HeldActions
from hierax.features.cells import draw_cells
from hierax.features.lens import Lens, Sightings, candidate_lenses
from hierax.learners.layers import Dense
from hierax.learners.networks import Network
from hierax.learners.restless import Restless, without_circles
from hierax.methods.pilot import Flight
from hierax.methods.referee import Referee
from hierax.module import take
from hierax.runs.agent import Agent, SavedAgent

MAZE = {"size": 21, "seed": 3}
NOISY = MAZE | {"observation": "position", "noise": 0.15}
SOLVE = {"stop_at_success": 0.9, "eval_every": 500, "eval_episodes": 10}


def solves(env, steps=6000, **settings):
    return hierax.train(env, steps=steps, **SOLVE | settings).summary["success_rate"] >= 0.9


@pytest.mark.parametrize(
    "world",
    [
        MAZE,
        NOISY,
        NOISY | {"slip": 0.2, "size": 16},
        NOISY | {"random_start": True},
        {"size": 16, "observation": "picture", "noise": 11},
    ],
    ids=["planes", "noisy", "slippery", "random starts", "grainy picture"],
)
def test_it_solves_a_maze_however_it_is_shown(world):
    assert solves("maze", env_kwargs=world)


def box(width):
    return spaces.Box(-np.inf, np.inf, (width,), np.float64)


MIXING = np.random.default_rng(0).normal(size=(2, 200))
DISGUISES = {
    "noise inputs": (box(5), lambda cell, rng, _: np.append(cell, 3 * rng.normal(size=3))),
    "wide": (box(200), lambda cell, rng, _: cell @ MIXING + rng.normal(size=200)),
    "other units": (box(3), lambda cell, rng, _: np.append(cell * [1000, 0.001] + 5, 7)),
    "a clock": (box(3), lambda cell, rng, time: np.append(cell, time / 100)),
    "nested": (
        spaces.Dict(at=spaces.Tuple([spaces.Discrete(21), box(1)]), die=spaces.Discrete(6)),
        lambda cell, rng, _: {"at": (int(cell[0]), cell[1:]), "die": rng.integers(6)},
    ),
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_it_sees_through_a_disguise(disguise):
    def make():
        space, show = DISGUISES[disguise]
        env = gymnasium.wrappers.TimeAwareObservation(
            gymnasium.wrappers.TimeLimit(
                hierax.make_env("maze", **MAZE, observation="position"), 999
            )
        )
        return gymnasium.wrappers.TransformObservation(
            env, lambda seen: show(seen[:2], env.np_random, seen[2]), space
        )

    assert solves(make)


def test_slips_and_noise_do_not_hide_a_lattice():
    session = finished_session(
        "maze", "landmarks", NOISY | {"slip": 0.3}, steps=1500, eval_episodes=0
    )
    assert session.state.pilot.atlas.cells.kind == "lattice"


def test_a_number_that_long_moves_scatter_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    action, noise = rng.integers(5, size=400), rng.integers(5, size=401)
    numbers = np.column_stack([np.append(0, action.cumsum()) % 5, noise]).astype(np.float32)
    seen = Sightings(np.stack([numbers[:-1], numbers[1:]]), np.zeros((2, 400, 0), int), action)
    lens = candidate_lenses(Lens.blind(Layout((Field("numbers", (2,)),), 5)), seen).raw
    assert lens.matrix.any(1).tolist() == [True, False]


def test_it_fetches_the_key_first():
    assert solves("key-lock")


def test_it_prefers_a_large_far_reward_to_a_small_near_one():
    class Decoy(Corridor):
        def step(self, action):
            quits = self.cell == 0 and action == 0
            observation, reward, *rest = super().step(action)
            return (observation, 0.2, True, False, {}) if quits else (observation, reward, *rest)

    assert (
        hierax.train(lambda: Decoy(200, limit=600), steps=6000, eval_episodes=2).summary[
            "mean_return"
        ]
        == 1
    )


@pytest.mark.parametrize(("env", "best"), [("CliffWalking-v1", -13), ("Taxi-v4", 6.5)])
def test_it_avoids_penalties_and_obeys_masks(env, best):
    assert (
        hierax.train(
            env, steps=6000, max_episode_steps=200, eval_every=6000, eval_episodes=64
        ).summary["mean_return"]
        >= best
    )


def test_the_network_takes_over_where_the_state_is_continuous():
    run = hierax.train(
        "CartPole-v1",
        steps=30_000,
        success_return=300,
        stop_at_success=0.8,
        eval_every=3000,
        eval_episodes=5,
    )
    assert run.summary["success_rate"] >= 0.8
    assert run.summary["phase"].startswith("network acts")


def test_the_network_does_not_go_round_in_circles():
    layout, _ = collector(Corridor, 1)
    network = Network.create(np.random.default_rng(0), layout, (4,), 3, output_gain=0)
    leftward = network.with_output(Dense(network.layers[-1].weight, np.float32([1, 0.01, 0])))
    assert play(Agent(SavedAgent(layout, Restless(leftward))), Corridor())[0] == 1


def test_cutting_circles_leaves_the_direct_route():
    _, source = collector(lambda: Corridor(limit=999), 1, seed=2)
    episode = take(source.collect(HeldActions(), 999, one_episode=True)[0], (slice(None), 0))
    shortcut = without_circles(episode)
    assert len(episode.action) > 5
    assert shortcut.observation.codes[:, 0].tolist() == [0, 1, 2, 3, 4]
    assert (shortcut.action.tolist(), shortcut.reward.sum()) == ([1] * 5, 1)


def test_no_edge_spans_a_reset():
    atlas = finished_session(Counter, "landmarks", steps=600).state.pilot.atlas
    counts = atlas.cells.centres[: atlas.cells.size, 0].round(2)
    edges = atlas.graph.edges[: atlas.graph.edge_count]
    np.testing.assert_allclose(counts[edges[:, 2]] - counts[edges[:, 0]], 1)


def test_the_number_of_cells_is_bounded():
    assert (
        finished_session(
            "maze", "landmarks", NOISY, steps=2000, max_cells=100, network_fallback=False
        ).state.pilot.atlas.cells.size
        <= 100
    )


@pytest.fixture(scope="module")
def explored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explored")
    hierax.train(
        "maze",
        steps=3000,
        env_kwargs=NOISY | {"goal": False, "time_limit": 400},
        out=folder,
        eval_episodes=0,
    )
    return folder


def test_reach_goes_anywhere(explored):
    agent, env = hierax.load(explored), hierax.make_env("maze", **NOISY, goal=False, time_limit=150)
    for goal in np.argwhere(env.world.floor)[5::20]:
        agent.reach(goal.astype(np.float32))
        assert min(np.linalg.norm(seen - goal) for seen in play(agent, env)[1]) < 0.5
    with pytest.raises(hierax.UsageError, match="nothing like"):
        agent.reach(np.array([50, 50], np.float32))


def test_a_known_graph_makes_a_new_goal_cheap(explored):
    run = hierax.train(
        "maze",
        options=explored,
        steps=900,
        env_kwargs=NOISY | {"goal_at": (17, 2), "time_limit": 400},
    )
    assert (
        run.summary["success_rate"],
        run.summary["inherited_steps"],
        run.summary["discovery_steps"],
    ) == (1, 3000, 0)


def test_a_changed_world_is_noticed_and_relearned(explored):
    run = hierax.train(
        "maze", options=explored, steps=6000, env_kwargs=NOISY | {"seed": 4}, **SOLVE
    )
    assert run.summary["success_rate"] >= 0.9
    assert any("relearned" in note for note in run.summary["notes"])


def test_landmarks_include_doorways_and_their_options_arrive(explored):
    options, env = (
        hierax.load_options(explored),
        hierax.make_env("maze", **MAZE, observation="position", goal=False, time_limit=999),
    )
    wrapped, doorways = hierax.OptionsAsActions(env, options), []
    for slot, name in enumerate(options.names):
        wrapped.reset(seed=0)
        position = wrapped.step(slot)[0]
        assert options.features([position])[0, slot] == 0
        if name.startswith("doorway"):
            doorways.append((position % 5 == 0).any())
    assert len(doorways) >= 4
    assert all(doorways)


def test_a_continuous_state_that_often_rests_gets_no_exact_cells():
    def show(env):
        env.place = getattr(env, "place", 0.0) + (env.cell > 0) * env.np_random.normal()
        return np.float32([env.place])

    layout, source = collector(lambda: Corridor(space=spaces.Box(-99, 99, (1,)), show=show), 1)
    steps, blind = take(source.collect(HeldActions(), 600)[0], (slice(None), 0)), Lens.blind(layout)
    assert steps.stalled.mean() > 0.25
    seen = Sightings.of(blind, steps)
    assert draw_cells(candidate_lenses(blind, seen), seen, 30, 1000)[0].kind != "exact"


@pytest.mark.parametrize(("highest", "leads"), [(-0.1, False), (2.0, True)])
def test_a_network_does_not_take_over_by_waiting_out_the_time_limit(highest, leads):
    referee = Referee()
    for _ in range(4):
        referee.record(Flight("plan", 10, -21.0, -0.1, ended=True), {})
        referee.record(Flight("network", 120, -12.0, highest, ended=True, timed_out=True), {})
    assert referee.network_leads() == leads


def test_a_run_that_stopped_on_success_says_how_to_go_on_and_does(tmp_path):
    settings = {"steps": 900, "eval_every": 300, "out": tmp_path, "report": False}
    stopped = hierax.train(Corridor, stop_at_success=0.9, **settings).summary
    assert stopped["steps"] < 400
    assert "stop_at_success" in stopped["notes"][0]
    assert hierax.train(Corridor, **settings).summary == stopped
    assert hierax.train(Corridor, stop_at_success=None, **settings).summary["steps"] == 900
