import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import hierax
from hierax.envs.source import find_env
from hierax.envs.world import World, draw_from


@pytest.mark.filterwarnings("ignore:.*Not able to test alternative render modes")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("four-rooms", {}),
        ("ctf", {}),
        ("key-lock", {"observation": "planes"}),
        ("key-lock", {"observation": "index"}),
        ("key-lock", {"noise": 0.15, "slip": 0.2}),
        ("maze", {"size": 11, "observation": "picture", "noise": 11}),
    ],
)
def test_worlds_pass_the_checker_and_render(name, settings):
    env = hierax.make_env(name, **settings)
    check_env(env, skip_render_check=True)
    assert env.render().shape[2] == 3


def walk(env, actions):
    return [env.step(action)[1:3] for action in actions]


def test_four_rooms_is_solved_in_27_steps():
    env = hierax.make_env("four-rooms")
    planes, _ = env.reset(seed=0)
    assert planes.sum((0, 1)).tolist() == [22 * 22 - 365, 1, 1]
    assert walk(env, [0] * 4 + [1] * 13 + [0] * 10) == [(0, False)] * 26 + [(1, True)]


@pytest.mark.parametrize("hide_key", [False, True])
def test_the_lock_opens_only_with_the_key(tmp_path, hide_key):
    (path := tmp_path / "map.txt").write_text("K.SL")
    env = hierax.make_env(path, observation="position", hide_key=hide_key, bump_reward=-2)
    env.reset(seed=0)
    rewards = [0, -2, 0, 0, 10, 0, 10 - 10, 0, 0, 40]
    assert walk(env, [1, 1, 3, 3, 3, 1, 3, 1, 1, 1]) == [(r, r == 40) for r in rewards]
    assert env.observation_space.shape == (3 - hide_key,)


def test_key_lock_has_the_papers_cells():
    world = find_env("key-lock").world
    assert (world.floor.sum(), len(world.starts), world.time_limit) == (152, 144, 200)


def test_packing_undoes_presenting():
    world = find_env("ctf").world
    _, packed = world.begin(np.zeros((1, world.noise_width), np.float32))
    planes, _ = hierax.make_env("ctf").reset(seed=0)
    assert np.argwhere(planes[..., 5:]).tolist() == [[1, 1, 1], [4, 7, 0], [5, 1, 1]]
    np.testing.assert_array_equal(world.layout.pack([planes]).codes, packed.codes)


def test_generated_mazes_are_connected_and_follow_their_seed():
    first, again, other = (find_env("maze", {"size": 21, "seed": seed}).world for seed in (1, 1, 2))
    assert first.floor.sum() == 16 * 16 + 15
    assert (first.floor == again.floor).all()
    assert (first.floor != other.floor).any()


def test_draws_follow_the_weights_and_never_hit_a_zero():
    noise = np.append(np.arange(1000) / 1000, np.nextafter(np.float32(1), 0)).astype(np.float32)
    counts = np.bincount(draw_from(np.array([0, 1, 0, 3, 0.0]), noise), minlength=5)
    assert counts.tolist() == [0, 250, 0, 751, 0]


SCRIPT = [4, 4, 4, 1, 1, 1, 1, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("policy", "rates", "length", "deviation"),
    [
        (None, [0.0355, 0.0242, 0.141, 0.7969, 0.0024], 32.67, 20),
        ([], [0.0004, 0.0001, 0.0112, 0.9882, 0.0001], 27.37, 14),
        (SCRIPT, [0.2211, 0.0527, 0.679, 0.0461, 0.0011], 10.42, 12),
    ],
)
def test_ctf_has_the_outcomes_of_gym_cap(policy, rates, length, deviation):
    """Win alive, win and die, killed, flag lost and time limit, in 10,000 of gym-cap's episodes."""
    count, rng, world = 20_000, np.random.default_rng(0), find_env("ctf").world
    episodes, _ = world.begin(rng.random((count, world.noise_width), np.float32))
    outcome, lengths, advance = np.full(count, -1), np.zeros(count), jax.jit(World.advance)
    for step in range(151):
        action = (
            rng.integers(5, size=count)
            if policy is None
            else np.full(count, [*policy, 0][min(step, len(policy))])
        )
        episodes, result = advance(
            world, episodes, action, rng.random((count, world.noise_width), np.float32)
        )
        won, alive = np.asarray(result.success) == 1, np.asarray(episodes.state.agent_alive)
        kind = np.select(
            [won & alive, won, ~alive, result.terminated, result.truncated], range(5), -1
        )
        lengths += outcome < 0
        outcome = np.where(outcome < 0, kind, outcome)
    k, rates = 4 * np.sqrt(1 / count + 1 / 10_000), np.array(rates)
    assert (
        np.abs(np.bincount(outcome, minlength=5) / count - rates)
        <= k * np.sqrt(rates * (1 - rates)) + 0.001
    ).all()
    assert lengths.mean() == pytest.approx(length, abs=k * deviation)
