import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import spaces
from PIL import Image
from toys import Corridor, collector, picture, play

import hierax
from hierax.envs.layout import Field, Layout
from hierax.envs.simulator import Simulator
from hierax.envs.source import find_env
from hierax.experience.replay import Replay, add_in_place
from hierax.experience.walk import HeldActions
from hierax.learners.networks import Network
from hierax.learners.vision import ImageEncoder
from hierax.module import take
from hierax.settings import RunSettings


def stacked_corridor():
    env = Corridor(space=spaces.Box(0, 255, (24, 36), np.uint8), show=lambda env: picture(env)[0])
    return gymnasium.wrappers.FrameStackObservation(env, 3, padding_type="zero")


def test_replay_stores_each_frame_once_and_gives_back_every_stack():
    layout, source = collector(stacked_corridor, 2)
    assert Simulator(find_env(stacked_corridor), RunSettings()).stacked_frames == 3
    replay, real = Replay.create(layout.blank(2), 80, 5, frames=3), set()

    def steps(moves):
        sides = (
            np.reshape(side.images[0], (-1, 24 * 36 * 3))
            for side in (moves.observation, moves.arrived)
        )
        return {before.tobytes() + after.tobytes() for before, after in zip(*sides, strict=True)}

    for _ in range(30):
        moves, _ = source.collect(HeldActions(), 5)
        replay, real = add_in_place(replay, moves), real | steps(moves)
        assert steps(moves) <= steps(replay.transitions(replay.rows())) <= real
    assert replay.stored.images[0].shape == (80, 24, 36, 1)
    assert replay.stored.images[0].dtype == np.uint8


def test_a_network_sees_the_same_before_any_backdrop_and_in_a_batch_of_any_size():
    rng, layout = (
        np.random.default_rng(0),
        Layout((Field("image", (80, 80, 4), channel_axis=2),), 2),
    )
    network = Network.create(rng, layout, (8,), 3)
    sprites = rng.integers(100, size=(19, 80, 80, 4), dtype=np.uint8)
    plain = layout.blank(19)._replace(images=(sprites,))
    walled = plain._replace(images=(sprites + rng.integers(150, size=(80, 80, 4), dtype=np.uint8),))
    outputs = jax.jit(lambda seen, shown: network.seen(seen)(shown))
    expected = outputs(plain, plain)
    assert expected.std(0).min() > 0.1
    np.testing.assert_allclose(outputs(walled, walled), expected, atol=1e-3)
    np.testing.assert_allclose(outputs(plain, take(plain, slice(17, 19))), expected[17:], atol=1e-3)


def test_the_nature_encoder_is_a_convolution():
    encoder = ImageEncoder.create(np.random.default_rng(0), (84, 84, 4), 8, "nature")
    hidden = image = np.random.default_rng(1).integers(256, size=(2, 84, 84, 4), dtype=np.uint8)
    hidden = hidden / np.float32(255)
    for level, (stride, side) in zip(encoder.levels, encoder.windows, strict=True):
        kernel = level.weight.reshape(side, side, stride, stride, hidden.shape[-1], -1).swapaxes(
            1, 2
        )
        kernel = kernel.reshape(side * stride, side * stride, *kernel.shape[-2:])
        axes = ("NHWC", "HWIO", "NHWC")
        hidden = jax.nn.relu(
            jax.lax.conv_general_dilated(
                hidden, kernel / 4, (stride, stride), "VALID", dimension_numbers=axes
            )
        )
    assert hidden.shape == (2, 7, 7, 64)
    expected = encoder.output(jax.nn.relu(encoder.summary(hidden.reshape(2, -1)) / 4)) / 4
    np.testing.assert_allclose(encoder(image), expected, atol=1e-3)


@pytest.mark.parametrize(
    "method",
    [
        hierax.SNAC(rollout=16, discovery_steps=512, encoder_updates=50, successor_updates=50, feature_batch=16),
        hierax.UnifiedHRL(
            clusters=2, batch_size=16, replay_size=3000, random_subgoal_steps=512, refit_steps=512,
            exploration_steps=2000,
        ),
        hierax.Landmarks(),
    ],
    ids=lambda method: method.name,
)  # fmt: skip
@pytest.mark.optimised
def test_each_family_learns_from_stacked_frames(method):
    run = hierax.train(stacked_corridor, method, steps=3072, eval_episodes=0)
    assert play(run.agent(), stacked_corridor())[0] == 1


@pytest.fixture
def ale():
    pytest.importorskip("ale_py", reason="ale-py has no build for this Python")


def test_training_clips_rewards_and_scores_are_whole_games(ale, tmp_path):
    for training, kwargs, pellet in (
        (True, {}, 1),
        (False, {}, 10),
        (True, {"clip_rewards": False}, 10),
    ):
        simulator = Simulator(find_env("ALE/MsPacman-v5", kwargs), RunSettings())
        copies = simulator.open(1, training)
        copies.reset([0])
        assert max(copies.step(np.int32([3]), None).reward[0] for _ in range(110)) == pellet
        simulator.close()
    method = hierax.PPO(num_envs=2, rollout=8, epochs=1, minibatches=1)
    run = hierax.train(
        "ALE/MsPacman-v5", method, steps=16, eval_episodes=2, out=tmp_path, report=False
    )
    assert run.summary["mean_return"] % 5 == 0 < run.summary["mean_return"]
    assert run.curve[-1]["mean_length"] > 300  # three lives
    env = hierax.AtariFrames(gymnasium.make("ALE/MsPacman-v5", max_episode_steps=120))
    assert play(hierax.load(tmp_path), env)[0] >= 10


def test_a_lost_life_ends_a_training_episode_and_the_game_goes_on(ale):
    simulator = Simulator(find_env("ALE/Breakout-v5", {"life_ends_episode": True}), RunSettings())
    for training, expected in ((True, [False] * 4 + [True]), (False, [True])):
        copies, restarts = simulator.open(1, training), []
        copies.reset([0])
        while not any(restarts):
            outcome = copies.step(np.int32([1]), None)  # serve, and never move
            if outcome.terminated[0]:
                restarts.append(not outcome.following.images[0][..., 0].any())
        assert restarts == expected
    simulator.close()


def test_the_wrapper_shows_what_the_vector_environment_does(ale):
    copies = Simulator(find_env("ALE/Alien-v5"), RunSettings()).open(1)
    theirs = np.moveaxis(copies.reset([0]).images[0][0], -1, 0).astype(int)
    ours, _ = hierax.make_env("ALE/Alien-v5").reset(seed=0)
    assert not ours[:3].any()
    assert (np.abs(ours - theirs)[3] <= 1).mean() > 0.97  # sprites differ after the no-ops


def test_ram_trains_and_a_game_is_recorded(ale, tmp_path):
    settings = {
        "steps": 100,
        "first_walk": 90,
        "eval_episodes": 1,
        "max_episode_steps": 20,
        "report": False,
    }
    hierax.train("ALE/Alien-v5", env_kwargs={"obs_type": "ram"}, **settings)
    hierax.train("ALE/Alien-v5", out=tmp_path, **settings)
    hierax.evaluate(tmp_path, episodes=1, gif=tmp_path / "game.gif")
    with Image.open(tmp_path / "game.gif") as animation:
        assert (animation.size, animation.is_animated) == ((160, 210), True)
