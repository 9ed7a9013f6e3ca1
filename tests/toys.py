"""Small environments and helpers that several tests use."""

import gymnasium
import numpy as np
from gymnasium import spaces

from hierax.api.train import specify
from hierax.envs.simulator import Simulator
from hierax.envs.source import find_env
from hierax.experience.collector import Collector
from hierax.runs.session import Session
from hierax.settings import RunSettings

NO_GOAL = {"observation": "index", "goal": False, "random_start": True}
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
ROOM_NEXT = np.array(
    [
        [np.clip(r + dr, 0, 3) * 6 + np.clip(c + dc, 0, 5) for dr, dc in MOVES]
        for r in range(4)
        for c in range(6)
    ]
)
ROOM_WALK = np.eye(24)[ROOM_NEXT].mean(1)


def room_eigenvector(p, q):
    rows, columns = np.divmod(np.arange(24), 6)
    return np.cos(np.pi * p * (columns + 0.5) / 6) * np.cos(np.pi * q * (rows + 0.5) / 4)


def cosine(a, b):
    return abs(a @ b) / np.linalg.norm(a) / np.linalg.norm(b)


def states(layout, count=24):
    return layout.pack(range(count))


def collector(env, copies, seed=0, **env_kwargs):
    simulator = Simulator(find_env(env, env_kwargs), RunSettings())
    return simulator.layout, Collector(
        simulator.open(copies), simulator.places, np.random.default_rng(seed)
    )


def finished_session(env, method, env_kwargs=None, options=None, **settings):
    with Session(specify(env, method, None, options, env_kwargs, settings)) as session:
        while not session.finished:
            session.advance()
    return session


def play(agent, env, seed=0):
    """One episode's return, and the observations in it."""
    observation, info = env.reset(seed=seed)
    agent.reset()
    total, seen, ended = 0.0, [observation], []
    while not any(ended):
        observation, reward, *ended, info = env.step(
            agent.act(observation, info.get("action_mask"))
        )
        total += reward
        seen.append(observation)
    return total, seen


class Corridor(gymnasium.Env):
    """Action 1 goes right and action 0 left. The last cell pays 1. `show` gives the observation."""

    steps = 0

    def __init__(self, length=6, space=None, show=None, limit=40):
        self.length, self.limit = length, limit
        self.observation_space = space or spaces.Discrete(length)
        self.action_space = spaces.Discrete(2)
        self.show = show or (lambda env: env.cell)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = self.clock = 0
        return self.show(self), {}

    def step(self, action):
        Corridor.steps += 1
        self.cell = min(max(self.cell + 2 * action - 1, 0), self.length - 1)
        self.clock += 1
        done = self.cell == self.length - 1
        return self.show(self), float(done), done, self.clock >= self.limit, {}


def picture(env):
    image = np.zeros((3, 24, 36), np.uint8)
    image[:, 6:18, 6 * env.cell : 6 * env.cell + 6] = 255
    return image


class Counter(gymnasium.Env):
    """0, 1, 2, 3, end, in one array that it changes in place."""

    observation_space = spaces.Box(0, 3, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self):
        self.count = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self.count[0] = 0
        return self.count, {}

    def step(self, action):
        self.count += 1
        return self.count, 1.0, bool(self.count[0] == 3), False, {}


class Forever(gymnasium.Env):
    """One state that pays 1."""

    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1.0, False, False, {}
