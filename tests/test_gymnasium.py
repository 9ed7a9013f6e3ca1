"""Other people's environments."""

import os
import random
import time

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from toys import Corridor, Forever, picture, play

import hierax
from hierax.envs.layout import Layout
from hierax.envs.workers import start_worker
from hierax.runs.success import Episode, success_rate

SMALL = hierax.PPO(num_envs=4, rollout=32)


@pytest.mark.parametrize(
    ("method", "space", "show"),
    [
        (
            SMALL,
            spaces.Box(-np.inf, np.inf, (2,), np.float64),
            lambda env: np.array([1e5 + env.cell, 7.0]),
        ),
        (
            SMALL,
            spaces.Dict(a=spaces.Tuple([spaces.Discrete(6, start=3)]), b=spaces.Text(9)),
            lambda env: {"a": (env.cell + 3,), "b": "go right"},
        ),
        (SMALL, spaces.Box(0, 255, (3, 24, 36), np.uint8), picture),
        (
            hierax.DQN(exploration_steps=2000, batch_size=16, replay_size=3000),
            spaces.Box(0, 255, (3, 24, 36), np.uint8),
            picture,
        ),
    ],
    ids=["large numbers", "nested", "image, ppo", "image, dqn"],
)
@pytest.mark.optimised
def test_any_observation_learns_and_the_saved_agent_plays(tmp_path, method, space, show):
    def make():
        return Corridor(space=space, show=show)

    run = hierax.train(make, method, steps=3072, out=tmp_path, report=False, eval_episodes=4)
    total, seen = play(hierax.load(tmp_path, greedy=True), make())
    assert (total, len(seen)) == (1, 6)
    assert ("'b' is not read" in "".join(run.summary["notes"])) == isinstance(space, spaces.Dict)


@pytest.mark.parametrize(
    ("shape", "images", "read_as"),
    [
        ((4, 84, 84), "guess", ((84, 84, 4),)),
        ((84, 84, 3), "guess", ((84, 84, 3),)),
        ((84, 84), "guess", ((84, 84, 1),)),
        ((7, 7, 3), "guess", ()),
        ((128,), "guess", ()),
        ((7, 7, 3), "channels-last", ((7, 7, 3),)),
    ],
)
def test_images_are_recognised_with_their_channel_axis(shape, images, read_as):
    assert (
        Layout.of(spaces.Box(0, 255, shape, np.uint8), spaces.Discrete(2), images).image_shapes
        == read_as
    )


def faulty(**methods):
    return type("Faulty", (Corridor,), methods)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("Pendulum-v1", "DiscretizeAction"),
        ("Taxi-v3", "Taxi-v4"),
        ("no_such_module:make", "no_such_module"),
        (faulty(step=lambda self, action: (0, 0.0, False, {})), "old gym API"),
        (faulty(step=lambda self, action: (0, 0.0, False, False, None)), "info None"),
        (faulty(reset=lambda self: 0), "old gym API"),
        (faulty(step=lambda self, action: (0, np.nan, False, False, {})), "NaN"),
        (faulty(step=lambda self, action: (6, 0, False, False, {})), "outside its space"),
        (faulty(step=lambda self, action: 1 / 0), "ZeroDivisionError"),
        (
            lambda: Corridor(space=spaces.Box(0, 1, (6,)), show=lambda env: np.zeros(14)),
            r"\(6,\).*\(14,\)",
        ),
        (
            lambda: Corridor(space=spaces.Box(0, 1, (1,)), show=lambda env: [np.nan * env.cell]),
            "NaN",
        ),
        (lambda: Corridor(space=spaces.Sequence(spaces.Discrete(2))), "Sequence"),
    ],
)
def test_a_faulty_environment_gets_one_message_and_leaves_nothing(tmp_path, env, message):
    with pytest.raises(hierax.UsageError, match=message):
        hierax.train(env, steps=100, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("method", ["landmarks", SMALL])
def test_every_step_is_counted_and_evaluation_is_rationed(method):
    Corridor.steps = 0
    assert (
        hierax.train(Corridor, method, steps=1000, eval_episodes=0).summary["steps"]
        == Corridor.steps
        <= 1000
    )
    Corridor.steps = 0
    run = hierax.train(lambda: Corridor(40), method, steps=4096)
    assert run.summary["steps"] + run.summary["eval_steps"] == Corridor.steps
    assert run.summary["eval_steps"] - 32 * run.curve[-1]["mean_length"] <= run.summary["steps"]


def test_the_default_method_makes_one_instance():
    made = []
    run = hierax.train(lambda: made.append(Corridor()) or made[-1], steps=1000)
    assert (len(made), run.summary["success_rate"]) == (1, 1)


def test_episodes_are_assigned_before_they_are_played():
    class ShortOrLong(Corridor):
        def reset(self, **seed):
            start = super().reset(**seed)
            self.limit = self.np_random.choice([1, 100])
            return start

    run = hierax.train(lambda: ShortOrLong(200), SMALL, steps=128, eval_episodes=200)
    assert run.curve[-1]["mean_length"] == pytest.approx(50.5, abs=10)


def test_endless_episodes_are_capped_and_reported():
    summary = hierax.train(Forever, steps=50, eval_episodes=1).summary
    assert (summary["mean_return"], summary["success_rate"]) == (10_000, None)
    assert "capped" in summary["notes"][0]


@pytest.mark.parametrize(
    ("rewards", "terminated", "expected"),
    [
        ([0, 0, 1], True, 1),
        ([0, 0, 0], True, 0),
        ([-1, -1, -1], True, 1),
        ([-1, -1, -1], False, 0),
        ([-1, -1, -100], True, 0),
        ([1, 1, 1], True, None),
    ],
)
def test_the_rule_for_success(rewards, terminated, expected):
    assert (
        success_rate([Episode(np.array(rewards, np.float32), terminated, -1)], None, False)
        == expected
    )


def test_check_describes_a_sound_environment():
    checkup = hierax.check("Taxi-v4")
    assert not checkup.problems
    assert "sizes (500,); 6 actions, masked" in checkup.facts["Spaces"]
    assert "the time limit is 200" in checkup.facts["Episodes"]
    assert checkup.command.startswith("hierax train Taxi-v4")


class ResetsItself(Corridor):
    def step(self, action):
        observation, reward, terminated, *rest = super().step(action)
        return (self.reset()[0] if terminated else observation), reward, terminated, *rest


@pytest.mark.parametrize(
    ("env", "problem"),
    [
        (lambda: Corridor(show=lambda env: random.randrange(6)), "will not repeat"),
        (Forever, "--max-episode-steps"),
        (Forever, "never changed"),
        (ResetsItself, "already reset"),
        (
            lambda: Corridor(space=spaces.Box(0, 2e9, (1,)), show=lambda env: [1e9 + env.cell]),
            "float32",
        ),
    ],
)
def test_check_names_what_would_spoil_a_run(env, problem):
    assert problem in str(hierax.check(env))


def test_worker_processes_give_the_same_result():
    gymnasium.register(
        "OnlyHere-v0", entry_point=gymnasium.spec("CartPole-v1").entry_point, max_episode_steps=50
    )
    here, there = (
        hierax.train(
            "OnlyHere-v0", SMALL, steps=512, seed=np.int64(3), env_workers=n, eval_episodes=4
        )
        for n in (0, 2)
    )
    assert here.curve == there.curve


@pytest.mark.parametrize("env", ["MiniGrid-Empty-5x5-v0", "Blackjack-v1"])
def test_it_needs_no_wrapper(env):
    assert (
        hierax.train(env, steps=2000, network_fallback=False, eval_episodes=64).summary[
            "success_rate"
        ]
        > 0.25
    )


def test_a_worker_whose_memory_grows_is_not_replaced():
    def grow():
        os.hoard = np.ones(50_000_000)
        time.sleep(1.1)  # loky looks once a second

    with start_worker() as worker:
        first = worker.submit(os.getpid).result()
        worker.submit(grow).result()
        assert worker.submit(os.getpid).result() == first
