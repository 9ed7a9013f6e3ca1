import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from toys import MOVES, finished_session, play

import hierax
from hierax.envs.tracker import Tracker
from hierax.features.tracking import edge_places

WALLS = np.pad(np.zeros((36, 36), np.uint8), 2, constant_values=90)


class Sprites(gymnasium.Env):
    """A dim square that the actions move to the far corner, and a larger, brighter one that roams."""

    observation_space = spaces.Box(0, 255, WALLS.shape, np.uint8)
    action_space = spaces.Discrete(4)

    def __init__(self, obeys=True):
        self.obeys = obeys

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.agent, self.other = np.array([4, 4]), np.array([30, 16])
        return self.screen(), {}

    def step(self, action):
        own, other = self.np_random.integers(4, size=2)
        self.agent = np.clip(self.agent + 2 * np.array(MOVES[action if self.obeys else own]), 4, 14)
        self.other = np.clip(self.other + 2 * np.array(MOVES[other]), (26, 4), 32)
        done = bool((self.agent == 14).all())
        return self.screen(), float(done), done, False, {}

    def screen(self):
        screen = WALLS.copy()
        for (row, column), reach, shade in ((self.agent, 1, 150), (self.other, 2, 250)):
            screen[row - reach : row + reach + 1, column - reach : column + reach + 1] = shade
        return screen


def sprites(obeys=True):
    limited = gymnasium.wrappers.TimeLimit(Sprites(obeys), 60)
    return gymnasium.wrappers.FrameStackObservation(limited, 2, padding_type="zero")


def test_the_tracker_follows_the_sprite_that_the_actions_move_and_its_walk_is_counted():
    session = finished_session(sprites, "landmarks", steps=2000, track_agent=True, eval_episodes=0)
    assert len(session.state.history.all().action) == 1000
    assert session.collector.steps == 2000
    env, rng = sprites(), np.random.default_rng(0)
    env.reset(seed=1)
    for action in rng.integers(4, size=50):
        before = env.unwrapped.agent
        readings = session.simulator.layout.pack([env.step(action)[0]]).values[0]
        now = env.unwrapped.agent
        assert readings[:4].tolist() == [*now, *np.sign(now - before)]


def test_a_tracked_run_resumes_and_its_agent_plays_from_pixels(tmp_path):
    settings = {"track_agent": True, "eval_episodes": 2, "out": tmp_path, "report": False}
    hierax.train(sprites, steps=2000, **settings)
    run = hierax.train(sprites, steps=4000, **settings | {"report": True})
    assert run.summary["success_rate"] == 1
    assert play(hierax.load(tmp_path), sprites())[0] == 1


def test_unified_hrl_starts_on_edges_and_takes_the_reward_for_its_only_anomaly():
    pytest.importorskip("skimage", reason="it comes with the atari extra")
    places = edge_places(np.random.default_rng(0), WALLS, 8)
    assert np.abs(np.abs(places - 19.5).max(1) - 18).max() <= 1
    method = hierax.UnifiedHRL(random_subgoal_steps=2500, refit_steps=1024, batch_size=16)
    session = finished_session(sprites, method, steps=4096, track_agent=True, eval_episodes=0)
    subgoals = session.state.subgoals
    assert subgoals.states.values[subgoals.surprise > 0][:, :2].tolist() == [[14, 14]]


def test_of_two_sprites_that_look_alike_the_agent_is_the_one_where_it_last_was():
    blank, stacks = np.zeros((32, 32), np.uint8), np.zeros((2, 32, 32, 2), np.uint8)
    stacks[:, 4, 4] = stacks[:, 24, 24] = 200
    tracker = Tracker(blank, blank > 0, np.ones(16), loyalty=0.4)
    assert tracker(stacks, np.array([[6, 4], [22, 24]]))[:, :2].tolist() == [[4, 4], [24, 24]]


@pytest.mark.parametrize(
    ("env", "message"),
    [(lambda: sprites(obeys=False), "nothing on the screen moved"), (Sprites, "stacked grey")],
)
def test_tracking_is_refused_where_it_cannot_work(env, message):
    with pytest.raises(hierax.UsageError, match=message):
        hierax.train(env, steps=2000, track_agent=True)
