"""Gymnasium environments that stress `landmarks` in ways that the built-in worlds do not."""

import gymnasium
import numpy as np
from gymnasium import spaces

from hierax.envs.maps import generate_maze

MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])


class Puck(gymnasium.Env):
    """A point in nine rooms, pushed in uneven steps. With `inertia` it slides, and sees its speed."""

    action_space = spaces.Discrete(4)

    def __init__(self, inertia=0.0, seed=1):
        self.walls, self.inertia = generate_maze(16, 4, seed).symbols == "#", inertia
        self.observation_space = spaces.Box(-16, 16, (4 if inertia else 2,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.speed, self.clock = self.np_random.uniform(1.2, 2.2, 2), np.zeros(2), 0
        return self.seen(), {}

    def step(self, action):
        push = 0.5 * MOVES[action] + self.np_random.normal(0, 0.1, 2)
        self.speed = self.inertia * self.speed + (1 - self.inertia) * push
        for along in np.eye(2):
            if self.walls[tuple((self.place + along * self.speed).astype(int))]:
                self.speed *= 1 - along
            self.place = self.place + along * self.speed
        self.clock += 1
        arrived = bool((self.place > 13).all())
        return self.seen(), float(arrived), arrived, self.clock >= 500, {}

    def seen(self):
        return np.append(self.place, self.speed) if self.inertia else self.place


class DeepSea(gymnasium.Env):
    """Osband et al. 2019: only `size` costly moves to the right pay, and each cell swaps the actions at random."""

    action_space = spaces.Discrete(2)

    def __init__(self, size=30):
        self.size, self.right = size, np.random.default_rng(0).integers(2, size=(size, size))
        self.observation_space = spaces.MultiDiscrete([size + 1, size + 1])

    def reset(self, *, seed=None, options=None):
        self.row = self.column = 0
        return np.zeros(2, int), {}

    def step(self, action):
        right = action == self.right[self.row, self.column]
        self.row, self.column = self.row + 1, max(self.column + (1 if right else -1), 0)
        found = bool(self.column == self.size)
        reward = found - right * 0.01 / self.size
        return (
            np.array([self.row, self.column]),
            reward,
            self.row == self.size,
            False,
            {"is_success": found},
        )


class Hanoi(gymnasium.Env):
    """The towers of Hanoi, with an action mask. Six discs take 63 moves."""

    PAIRS = ((0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1))
    action_space = spaces.Discrete(6)

    def __init__(self, discs=6):
        self.observation_space = spaces.MultiDiscrete([3] * discs)

    def reset(self, *, seed=None, options=None):
        self.pegs, self.clock = [0] * self.observation_space.shape[0], 0
        return np.array(self.pegs), self.info()

    def step(self, action):
        source, target = self.PAIRS[action]
        self.pegs[self.top(source)] = target
        self.clock += 1
        done = set(self.pegs) == {2}
        return (
            np.array(self.pegs),
            float(done),
            done,
            self.clock >= 4 * 2 ** len(self.pegs),
            self.info(),
        )

    def top(self, peg):
        return [*self.pegs, peg].index(peg)

    def info(self):
        return {
            "action_mask": np.array([self.top(a) < self.top(b) for a, b in self.PAIRS], np.int8)
        }


class Wide(gymnasium.ObservationWrapper):
    """`Puck`, seen through a random matrix as `width` numbers."""

    def __init__(self, width):
        super().__init__(Puck())
        self.mixing = np.random.default_rng(0).normal(size=(2, width))
        self.observation_space = spaces.Box(-np.inf, np.inf, (width,), np.float64)

    def observation(self, observation):
        return observation @ self.mixing
