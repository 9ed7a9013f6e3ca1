"""Each method's own idea, against an exact answer."""

import jax
import numpy as np
import pytest
from toys import (
    NO_GOAL,
    ROOM_NEXT,
    ROOM_WALK,
    collector,
    cosine,
    finished_session,
    room_eigenvector,
    states,
)

import hierax
from hierax.api import probes
from hierax.experience.controller import Controller, Uniform
from hierax.experience.options import Executor
from hierax.experience.replay import Replay
from hierax.experience.walk import RandomWalk
from hierax.features.successor import SuccessorFit
from hierax.learners.qlearning import action_values
from hierax.methods.dceo import Exploring
from hierax.methods.stages import _fit
from hierax.methods.successor_options import occupancy_weights
from hierax.module import Module
from hierax.options.directions import components
from hierax.options.potentials import ClimbingFit, climbing_learner
from hierax.options.subgoals import unusual_jumps, unusual_rewards

SUCCESSOR = np.linalg.inv(np.eye(24) - 0.9 * ROOM_WALK)
COLUMNS = np.arange(24) % 6


class Table(Module):
    rows: np.ndarray

    @property
    def width(self):
        return self.rows.shape[1]

    def __call__(self, observation):
        return self.rows[observation.codes[:, 0]]


@pytest.fixture(scope="module")
def room_walk(room):
    layout, source = collector(room, 16, **NO_GOAL)
    return layout, Replay.create(layout.blank(16), 9000, 256).add(
        source.collect(RandomWalk(4), 256)[0]
    )


def fitted(fitting, walk, rounds):
    for index in range(rounds):
        fitting = _fit(
            fitting, walk, jax.random.key(index), np.float32(3e-3 * min(1, 2 - 2 * index / rounds))
        )
    return fitting


@pytest.mark.optimised
def test_successor_features_match_the_exact_matrix(room_walk):
    layout, walk = room_walk
    phi, rng = Table(np.eye(24, dtype=np.float32)), np.random.default_rng(0)
    fit = SuccessorFit.create(
        rng, layout, walk, phi, hidden=(64, 64), gamma=0.9, batch_size=128, dueling=True
    )
    successor = fitted(fit, walk, 80).successor
    # Pairs that lead to one state share its row of M, so this is the paper's figure 3 too.
    np.testing.assert_allclose(
        successor(states(layout)).swapaxes(1, 2), SUCCESSOR[ROOM_NEXT], atol=0.03
    )
    rows = np.asarray(successor.of_states()(states(layout)))
    directions = components(rows, 4)
    for direction, wave in zip(directions, [(1, 0), (0, 1), (1, 1), (2, 0)], strict=True):
        assert cosine(direction, room_eigenvector(*wave)) > 0.99
    leftward = directions[:1] * np.sign(directions[0, 0])
    assert (
        action_values(successor.along(leftward), states(layout))[COLUMNS > 0, 0].argmax(-1) == 3
    ).all()


@pytest.mark.optimised
def test_an_option_climbs_its_potential_and_stops_at_the_top(room_walk):
    layout, walk = room_walk
    q = climbing_learner(np.random.default_rng(0), layout, 1, (64, 64), may_stop=True)
    fit = ClimbingFit(Table(room_eigenvector(1, 0)[:, None].astype(np.float32)), q, 0.9, 128)
    values = action_values(fitted(fit, walk, 30).q.network, states(layout)).max(-1)[:, 0]
    np.testing.assert_allclose(
        values, np.array([0, 0.25882, 0.68122, 1.13074, 1.46595, 1.57818])[COLUMNS], atol=0.02
    )


@pytest.mark.optimised
def test_snac_object_features_and_options_react_to_the_enemy_and_spatial_ones_less():
    shares = probes.enemy_shares(*probes.discovered("ctf", hierax.SNAC(), 0, enemies=1))
    assert shares["object features"] > 3 * shares["spatial features"]
    assert shares["object options"] > 1.5 * shares["spatial options"]


@pytest.mark.optimised
def test_laplacian_features_are_the_eigenvectors_in_order(room):
    options = hierax.discover(room, "laplacian", steps=8192, env_kwargs=NO_GOAL, option_updates=50)
    features = options.features(range(24))
    assert features.shape == (24, 10)
    for column, wave in zip(features.T, [(1, 0), (0, 1), (1, 1), (2, 0), (2, 1)], strict=False):
        assert cosine(column, room_eigenvector(*wave)) > 0.999


def test_eigenoptions_of_one_hot_features_start_with_the_constant():
    first, second = components(ROOM_WALK @ SUCCESSOR, 2, centred=False)
    assert min(cosine(first, np.ones(24)), cosine(second, room_eigenvector(1, 0))) > 0.9999


def end_cells(options, layout, count=24):
    """Where each option stops, from each cell of the open room."""
    observation = states(layout, count)
    actions, stops = (
        np.asarray(options.preferences(observation).argmax(-1)),
        np.asarray(options.should_stop(observation)),
    )
    cells, slots = (
        np.arange(count)[:, None].repeat(len(options.names), 1),
        np.arange(len(options.names)),
    )
    for _ in range(12):
        cells = np.where(stops[cells, slots], cells, ROOM_NEXT[cells, actions[cells, slots]])
    return cells


@pytest.mark.parametrize("method", ["sf-eigenoptions", "successor-options"])
@pytest.mark.optimised
def test_trained_options_lead_to_places_all_over_the_room(room, method):
    found = hierax.discover(room, method, steps=8192, env_kwargs=NO_GOAL, successor_updates=1000)
    ends = end_cells(found.options, found.layout)
    assert np.mean([len(set(column)) for column in ends.T]) < 6
    assert len({np.bincount(column).argmax() for column in ends.T}) >= 6


def test_a_successor_options_potential_peaks_at_its_subgoal():
    potentials = (
        np.eye(24) @ occupancy_weights(np.eye(24), ROOM_WALK @ SUCCESSOR, np.arange(24), 0.9).T
    )
    assert (potentials.argmax(0) == np.arange(24)).all()


@pytest.mark.optimised
def test_a_covering_option_lowers_the_cover_time(tmp_path):
    (corridor := tmp_path / "corridor.txt").write_text("." * 30)
    found = hierax.discover(
        corridor,
        "covering",
        steps=8192,
        env_kwargs=NO_GOAL,
        num_options=2,
        option_length=30,
        laplacian_updates=500,
    )
    assert {int(found.features(range(30)).argmin()), int(found.features(range(30)).argmax())} <= {
        0,
        1,
        28,
        29,
    }

    def cover_time(options):
        _, source = collector(corridor, 64, observation="index", goal=False, time_limit=3000)
        visited = np.asarray(
            source.collect(Controller(Uniform(), Executor(options, 4)), 3000)[0].arrived.codes[
                ..., 0
            ]
        )
        return np.median(np.maximum.accumulate(visited).argmax(0))

    assert 1.5 * cover_time(found.options) < cover_time(None)


@pytest.mark.optimised
def test_diayns_skills_can_be_told_apart(room):
    found = hierax.discover(room, "diayn", steps=61_440, env_kwargs=NO_GOAL, num_options=4)
    guesses = found.features(range(24)).argmax(1)
    assert (guesses[end_cells(found.options, found.layout)] == np.arange(4)).mean() > 0.8


@pytest.mark.optimised
def test_dceo_learns_the_eigenvector_online_and_explores_half_of_the_time(room):
    session = finished_session(
        room,
        "dceo",
        NO_GOAL,
        steps=30_720,
        eval_episodes=0,
        eigenvectors=2,
        epsilon=1,
        option_chance=0.5,
    )
    options = session.options()
    assert cosine(options.features(range(24))[:, 0], room_eigenvector(1, 0)) > 0.9
    policy, rng = (
        Exploring(session.agent().policy, options.options, np.float32(0.1), 0.9),
        np.random.default_rng(0),
    )
    memory, observation, act = (
        policy.start(4000),
        options.layout.blank(4000),
        jax.jit(Exploring.act),
    )
    for _ in range(50):
        memory, _ = act(policy, memory, observation, rng.random((4000, 4), np.float32))
    assert np.mean(memory[1] >= 0) == pytest.approx(0.4972, abs=0.03)


@pytest.mark.optimised
def test_unified_hrl_finds_the_rooms_the_key_and_the_lock_and_opens_it():
    session = finished_session(
        "key-lock", "unified-hrl", {"hide_key": True}, steps=200_000, stop_at_success=1
    )
    subgoals = jax.device_get(session.state.subgoals)
    assert sorted(subgoals.states.values[subgoals.surprise > 0].tolist()) == [[10, 11], [11, 2]]
    centres = sorted(
        subgoals.centroids.tolist(), key=lambda point: (point[0] > 7.5, point[1] > 7.5)
    )
    np.testing.assert_allclose(
        centres, [[3.5, 3.5], [3.5, 11.5], [11.5, 3.5], [11.5, 11.5]], atol=1
    )
    assert (session.summary()["success_rate"], session.summary()["coverage"]) == (1, 1)


def test_noise_and_dense_rewards_are_not_anomalies():
    rng = np.random.default_rng(0)
    assert not unusual_rewards(rng.normal(size=10_000)).any()
    assert not unusual_rewards(np.ones(100)).any()
    assert np.flatnonzero(unusual_rewards(np.append(rng.normal(size=1000), 20))).tolist() == [1000]
    assert np.flatnonzero(unusual_jumps(np.append(rng.random(1000), 9))).tolist() == [1000]


@pytest.mark.parametrize(
    ("env", "settings"),
    [("Taxi-v4", {"clusters": 6}), ("MountainCar-v0", {"clusters": 8, "controller": "kwta"})],
)
def test_unified_hrl_knows_nothing_of_grids(env, settings):
    run = hierax.train(
        env,
        "unified-hrl",
        steps=5120,
        eval_episodes=2,
        random_subgoal_steps=1024,
        steps_per_update=32,
        **settings,
    )
    assert len(run.options) == settings["clusters"] + 8
    assert run.summary["mean_return"] >= -200  # a masked action in Taxi would cost 10
