import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import Corridor, Counter, collector

from hierax.envs.layout import Field, Layout
from hierax.experience.controller import Chooser, Controller, Uniform
from hierax.experience.options import Executor, Options, Pending, decisions
from hierax.experience.policy import Transition
from hierax.experience.replay import Replay, add_in_place
from hierax.experience.walk import RandomWalk
from hierax.learners.layers import Dense
from hierax.learners.networks import Network
from hierax.learners.ppo import Softmax, advantages, minibatches
from hierax.learners.qlearning import EpsilonGreedy
from hierax.module import static


class CountingPolicy:
    """A NumPy policy that always takes action 1, and notes its episode's age."""

    def start(self, copies):
        return np.zeros(copies, int)

    def act(self, age, observation, noise):
        return age + 1, np.ones(len(age), int)

    def observe(self, age, step):
        return np.where(step.ended, 0, age), age


@pytest.mark.parametrize("built_in", [False, True])
def test_a_numpy_policy_runs_through_the_python_driver(tmp_path, built_in):
    (tmp_path / "row.txt").write_text("S..G")
    _, source = (
        collector(tmp_path / "row.txt", 2, observation="index")
        if built_in
        else collector(lambda: Corridor(4), 2)
    )
    moves, ages = source.collect(CountingPolicy(), 7)
    assert ages[:, 0].tolist() == [1, 2, 3, 1, 2, 3, 1]
    assert moves.observation.codes[:, 1, 0].tolist() == [0, 1, 2, 0, 1, 2, 0]
    assert moves.arrived.codes[:, 1, 0].tolist() == [1, 2, 3, 1, 2, 3, 1]
    assert (source.steps, source.episodes, source.first_reward_step) == (14, 4, 5)


def test_replay_never_crosses_a_reset_a_gap_or_its_write_position():
    layout, source = collector(Counter, 3)
    replay = Replay.create(layout.blank(3), 60, 5)
    for round_number in range(9):
        replay = add_in_place(replay, source.collect(CountingPolicy(), 5)[0])
        if round_number == 7:
            source.abandon_episodes()
    rows = replay.rows()
    single, joined = replay.transitions(rows), replay.read(rows, n=3, gamma=0.5)
    assert set(zip(single.observation.values.flat, single.arrived.values.flat, strict=True)) == {
        (0, 1),
        (1, 2),
        (2, 3),
    }
    np.testing.assert_array_equal(
        joined.arrived.values[:, 0], joined.observation.values[:, 0] + joined.duration
    )
    np.testing.assert_allclose(joined.reward, 2 - 2 * 0.5**joined.duration)
    np.testing.assert_array_equal(joined.terminated, joined.arrived.values[:, 0] == 3)


def test_a_replay_that_cannot_fit_is_refused_with_a_size_that_would():
    layout = Layout((Field("image", (84, 84, 4), channel_axis=2),), 18)
    with pytest.raises(ValueError, match="Lower its size to"):
        Replay.create(layout.blank(8), 10**9, 16)


class GoRight(Options):
    max_length: int = static()
    stops_at: float = static(default=-1)

    @property
    def names(self):
        return ("right",)

    def preferences(self, observation):
        return jnp.broadcast_to(jnp.arange(2.0), (len(observation.mask), 1, 2))

    def features(self, observation):
        return observation.values

    def should_stop(self, observation):
        return observation.values == self.stops_at


class FirstOffered(Chooser):
    def __call__(self, observation, noise):
        return observation.mask.argmax(-1)


@pytest.mark.parametrize(
    ("option", "slots", "durations", "rewards"),
    [
        (GoRight(10), [0, 0], [3, 3], [2.71, 2.71]),  # it ends with the episode
        (GoRight(2), [0] * 4, [2, 1, 2, 1], [1.9, 1, 1.9, 1]),  # the cap applies
        (GoRight(10, stops_at=1), [0, 1, 0] * 2, [1] * 6, [1] * 6),  # where none starts, an action
    ],
)
def test_decisions_sum_an_options_steps_across_rollouts(option, slots, durations, rewards):
    layout, source = collector(Counter, 1)
    executor = Executor(option, 2, plain_actions=False)
    pending, rows = Pending.none(layout.blank(1), executor.slots), []
    for _ in range(3):
        pending, decided = decisions(
            pending, *source.collect(Controller(FirstOffered(), executor), 2), 0.9
        )
        rows += np.stack([decided.action, decided.duration, decided.reward], -1)[
            np.asarray(decided.duration) > 0
        ].tolist()
    np.testing.assert_allclose(rows, np.transpose([slots, durations, rewards]), rtol=1e-6)
    assert source.steps == 6


@pytest.mark.parametrize(
    ("terminated", "expected"), [(True, [1.71176, 0.62]), (False, [3.601328, 3.536])]
)
def test_semi_mdp_advantages_match_the_hand_calculation(terminated, expected):
    def column(*values):
        return jnp.array(values)[:, None]

    last = column(0, 0, 0, 0, 1) > 0
    decided = Transition(
        None,
        None,
        None,
        column(9, 1, 9, 9, 1.62),
        column(0, 2, 0, 0, 3),
        last & terminated,
        last & (not terminated),
        None,
    )
    result = advantages(decided, column(9, 0.5, 9, 9, 1), column(9, 1.0, 9, 9, 4), 0.9, 0.8)
    np.testing.assert_allclose(result[jnp.array([1, 4]), 0], expected, rtol=1e-5)


@given(st.sampled_from([(12, 4), (7, 1), (3, 8)]), st.integers(0, 1000))
def test_each_epoch_uses_each_row_once(shape, seed):
    epochs = np.asarray(minibatches(jax.random.key(seed), *shape, 2)).reshape(2, -1)
    assert (np.sort(epochs) == np.arange(shape[0])).all()


def test_actions_held_four_steps_decide_in_only_eight_cells(room):
    _, source = collector(room, 16, observation="index", goal=False)
    moves, choices = source.collect(Controller(Uniform(), Executor(None, 4, hold=4)), 400)
    assert len(np.unique(moves.observation.codes[choices.began])) == 8
    assert not {8, 9, 14, 15} & set(np.unique(moves.arrived.codes).tolist())


def test_what_is_masked_or_cannot_start_is_never_chosen():
    layout, _ = collector(Counter, 1)
    observation = layout.pack([[1.0]] * 200, mask=[1, 0])
    network = Network.create(np.random.default_rng(0), layout, (4,), 4, output_gain=0)
    network = network.with_output(Dense(network.layers[-1].weight, np.float32([9, 9, -9, 9])))
    executor, noise = Executor(GoRight(5, stops_at=1), 2), np.random.default_rng(0).random((200, 4))
    for chooser in (EpsilonGreedy(network, 0.5), Softmax(network), Softmax(network, greedy=True)):
        running, action = Controller(chooser, executor).act(executor.idle(200), observation, noise)
        assert (running.slot == 1).all()
        assert (action == 0).all()


def test_adjacent_seeds_share_no_stream():
    starts = [
        collector("CartPole-v1", 8, seed)[1].collect(CountingPolicy(), 1)[0].observation.values
        for seed in (0, 1)
    ]
    assert len(np.unique(np.concatenate(starts)[..., 0])) == 16


def test_a_curious_walk_covers_what_a_uniform_one_does_not():
    def covered(curious):
        _, source = collector("four-rooms", 16)
        source.collect(RandomWalk(4, 16 if curious else 1, curious), 512)
        return np.count_nonzero(source.visits)

    assert covered(False) < 340 < covered(True)
