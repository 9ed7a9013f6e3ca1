import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import spaces
from toys import finished_session, play

import hierax
from hierax.api import probes
from hierax.envs.layout import Field, Layout
from hierax.envs.tracker import Tracker, on_foot
from hierax.envs.watcher import Watcher
from hierax.experience.history import between_choices, is_forced
from hierax.experience.policy import Transition
from hierax.experience.replay import Replay, add_in_place
from hierax.learners.graph import Graph
from hierax.learners.planning import plan_to_win
from hierax.module import take
from hierax.runs.agent import Agent

REST, LEFT, RIGHT, JUMP = range(4)
FLOOR, PIT, END = 12, (16, 18, 20), 28


class Pit(gymnasium.Env):
    """A ledge seen from the side. A jump clears its pit, and cannot be steered."""

    observation_space = spaces.Box(0, 255, (24, 32), np.uint8)
    action_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        self.row, self.column, self.flight, self.last = FLOOR, 4, [], REST
        return self.screen(), {}

    def step(self, action):
        if self.row == FLOOR and self.column not in PIT and action == JUMP != self.last:
            self.flight = [-2, -2, 2, 2]
        self.last = action
        if self.flight:
            self.row, self.column = self.row + self.flight.pop(0), min(self.column + 2, END)
        elif self.column in PIT:
            self.row += 2
        else:
            self.column = max(self.column + 2 * (action == RIGHT) - 2 * (action == LEFT), 4)
        won = (self.row, self.column) == (FLOOR, END)
        return self.screen(), float(won), won or self.row > 18, False, {}

    def screen(self):
        screen = np.full((24, 32), 100, np.uint8)
        screen[self.row - 1 : self.row + 2, self.column - 1 : self.column + 2] = 112  # faint
        return screen


def pit(kind=Pit):
    limited = gymnasium.wrappers.TimeLimit(kind(), 40)
    return gymnasium.wrappers.FrameStackObservation(limited, 2, padding_type="reset")


PLATFORMER = {"track_agent": True, "platformer": True, "eval_episodes": 0}


def test_landmarks_has_no_cell_in_the_air_and_its_saved_agent_jumps_the_pit():
    session = finished_session(pit, "landmarks", steps=2400, **PLATFORMER)
    steps, atlas = session.state.history.all(), session.state.pilot.atlas
    flying = ~on_foot(steps.observation.values)
    stayed = (steps.observation.values == steps.arrived.values)[:, :2].all(1)
    bumped = np.roll(stayed & (steps.action != REST), 1) & ~steps.first
    np.testing.assert_array_equal(is_forced(steps.observation.mask), flying | bumped)
    np.testing.assert_array_equal(steps.action[flying], np.roll(steps.action, 1)[flying])
    choices = between_choices(steps)
    assert atlas.graph.steps.sum() == len(choices.action) < len(steps.action)
    assert atlas.graph.rewards.sum() == choices.reward.sum() > 0
    assert play(Agent(session.agent()), pit())[0] == 1


def test_a_held_action_is_let_go_when_the_sprite_stops_and_no_hold_lasts_for_ever():
    blank = np.zeros((16, 16), np.uint8)
    screen = Layout.of(
        spaces.Box(0, 255, (16, 16, 2), np.uint8), spaces.Discrete(4), "channels-last"
    )
    watcher = Watcher(screen.through(Tracker(blank, blank > 0, np.ones(16), platformer=True)), 1)

    def allowed(row, column, shade, action=JUMP):
        stack = np.zeros((16, 16, 2), np.uint8)
        stack[8, 8, 0], stack[row, column, 1] = 200, shade
        return np.flatnonzero(watcher.after(np.array([action]), screen.pack([stack])).mask).tolist()

    falls, fidgets, stands, walks = (10, 8, 200), (8, 8, 100), (8, 8, 200), (8, 10, 200)
    masks = [allowed(*step) for step in (falls, fidgets, fidgets, stands, (*stands, REST), walks)]
    assert masks == [[JUMP], [JUMP], [REST], [REST], [0, 1, 2, 3], [0, 1, 2, 3]]
    assert len([allowed(*falls) for _ in range(50)][-1]) == 4


@pytest.mark.parametrize("seed", range(3))
def test_the_replay_and_the_history_join_forced_steps_alike(seed):
    rng, count = np.random.default_rng(seed), 60
    layout, ended = Layout((Field("numbers", (1,)),), 2), rng.random(count) < 0.15
    ended[-1] = True
    seen = layout.blank(count + 1, 1)
    seen.values[:, 0, 0], seen.mask[:, 0, 1] = np.arange(count + 1), rng.random(count + 1) < 0.4
    ended, ones = ended[:, None], np.ones((count, 1), np.int32)
    steps = Transition(
        take(seen, slice(count)), np.roll(ended, 1), rng.integers(2, size=(count, 1)),
        rng.random((count, 1), np.float32), ones, ended, ended & False, take(seen, slice(1, None)),
    )  # fmt: skip
    joined = between_choices(take(steps, (slice(None), 0)))
    for start, end, reward in zip(
        joined.observation.values.flat, joined.arrived.values.flat, joined.reward, strict=True
    ):
        start, end = int(start), int(end)
        assert not seen.mask[start + 1 : end, 0, 1].any()
        assert not ended[start : end - 1].any()
        assert ended[end - 1] or seen.mask[end, 0, 1]
        assert reward == pytest.approx(steps.reward[start:end].sum(), rel=1e-5)

    replay = add_in_place(Replay.create(layout.blank(1), 200, count), steps)
    read = jax.jit(Replay.read_choices, static_argnums=2)(replay, np.arange(200), 12)
    for name in ("action", "reward", "terminated"):
        np.testing.assert_allclose(getattr(read, name), getattr(joined, name)[:12], rtol=1e-5)
    np.testing.assert_array_equal(read.arrived.values, joined.arrived.values[:12])


class Respawning(Pit):
    def step(self, action):
        screen, won, ended, *rest = super().step(action)
        return (self.reset()[0] if ended and not won else screen), won, bool(won), *rest


def test_a_respawn_is_no_edge_of_the_graph():
    session = finished_session(lambda: pit(Respawning), "landmarks", steps=2400, **PLATFORMER)
    steps, graph = session.state.history.all(), session.state.pilot.atlas.graph
    respawns = (
        (steps.observation.values[:, 0] == 18) & (steps.arrived.values[:, 0] == FLOOR)
    ).sum()
    assert respawns > 0
    assert graph.endings.sum() == respawns + steps.terminated.sum()


def test_doubt_prefers_a_tried_way_to_one_that_was_lucky_once():
    # From cell 0, action 0 arrived in its one try and action 1 in 19 of 20. Cell 1 pays.
    cell, action = np.array([0] * 21 + [1]), np.array([0] + [1] * 20 + [0])
    ended = np.arange(22) >= 20
    graph = Graph.counted(np.ones((2, 2), bool), cell, action, 0 * cell + 1, 1.0 * cell, ended, 1)
    assert plan_to_win(graph, 0.9).best[0].tolist() == [True, False]
    careful = plan_to_win(graph, 0.9, doubt=0.3)
    assert careful.best[0].tolist() == [False, True]
    assert careful.values[0] == pytest.approx(0.9 * 19 / 20.3)


def test_platformer_needs_the_tracker():
    with pytest.raises(hierax.UsageError, match="needs track_agent"):
        hierax.train(pit, platformer=True)


def test_a_walks_picture_has_first_visits_on_top_and_subgoals_for_the_method_that_has_them():
    (visits,) = probes.random_walk(pit, hierax.SNAC(), 0, 2500)
    dots = visits.figure.axes[0].collections[0]
    assert dots.get_array()[[0, -1]].tolist() == [1, 0]
    assert np.abs(dots.get_offsets()[:, 1] - FLOOR).max() <= 8
    _, found = probes.random_walk(pit, hierax.UnifiedHRL(clusters=2), 0, 2500)
    marks = {marks.get_label(): marks.get_offsets() for marks in found.figure.axes[0].collections}
    assert len(marks["centroid"]) == 2
