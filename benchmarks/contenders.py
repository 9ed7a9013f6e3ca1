"""One timed job of one library: `python contenders.py JOB`. Each imports only its own library.

A job returns its steady steps a second, and the seconds before it reached that speed.
"""

import functools
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIDE, LIMIT = 13, 100
"""An open room with a goal in the far corner, seen as one of 169 inputs."""
COPIES, ROLLOUT, EPOCHS, MINIBATCHES, HIDDEN, RATE = 32, 64, 4, 4, (64, 64), 3e-3
BATCH = COPIES * ROLLOUT
WIDE = 2048
SEED_STEPS = 250 * BATCH
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
MINIGRID = "MiniGrid-DoorKey-5x5-v0"


def room_file():
    path = Path(tempfile.mkdtemp()) / "room.txt"
    path.write_text(("." * SIDE + "\n") * SIDE)
    return path


ROOM = {"observation": "index", "time_limit": LIMIT}


def hierax_ppo(copies=COPIES):
    import hierax

    return hierax.PPO(
        num_envs=copies,
        rollout=ROLLOUT,
        epochs=EPOCHS,
        minibatches=MINIBATCHES,
        hidden=HIDDEN,
        learning_rate=RATE,
    )


def time_hierax(env, method, warm, steps, **settings):
    import hierax

    def timed(budget):
        started = time.perf_counter()
        taken = hierax.train(env, method, steps=budget, eval_episodes=0, **settings).summary[
            "steps"
        ]
        return taken, time.perf_counter() - started

    (_, first), (taken, seconds) = timed(warm), timed(steps)
    return taken / seconds, first


def grid_hierax():
    return time_hierax(room_file(), hierax_ppo(), 3 * BATCH, 500 * BATCH, env_kwargs=ROOM)


def wide_hierax():
    batch = WIDE * ROLLOUT
    return time_hierax(room_file(), hierax_ppo(WIDE), 3 * batch, 300 * batch, env_kwargs=ROOM)


def vmap_hierax():
    import hierax
    from hierax.lockstep import in_lockstep

    def timed(steps):
        train = functools.partial(hierax.train, room_file(), hierax_ppo(), env_kwargs=ROOM)
        tasks = [functools.partial(train, steps=steps, seed=k, eval_episodes=0) for k in range(16)]
        started = time.perf_counter()
        taken = sum(run.result().summary["steps"] for run in in_lockstep(tasks))
        return taken, time.perf_counter() - started

    (_, first), (taken, seconds) = timed(3 * BATCH), timed(200 * BATCH)
    return taken / seconds, first


def grid_hierax_over_options():
    import hierax

    options = hierax.discover(
        room_file(), "snac", steps=10_240, env_kwargs=ROOM, successor_updates=500
    )
    return time_hierax(
        room_file(), hierax_ppo(), 3 * BATCH, 300 * BATCH, env_kwargs=ROOM, options=options
    )


def cartpole_hierax():
    return time_hierax("CartPole-v1", hierax_ppo(), 3 * BATCH, 80 * BATCH)


def minigrid_hierax():
    return time_hierax(MINIGRID, hierax_ppo(), 2 * BATCH, 12 * BATCH)


def dqn_hierax():
    return time_hierax("CartPole-v1", "dqn", 2048, 80_000)


def alien_hierax():
    from hierax.api.reproduce import CURVES

    alien = CURVES["snac-7"]
    return time_hierax(alien.env, alien.methods["ppo"][0], 2048, 12_288)


def seeds_hierax():
    import hierax

    hierax.compare(
        room_file(), [hierax_ppo()], 8, steps=SEED_STEPS, eval_episodes=0, env_kwargs=ROOM
    )


def rejax_ppo(steps, copies=COPIES):
    import jax.numpy as jnp
    import rejax
    from flax import struct
    from gymnax.environments import environment, spaces

    @struct.dataclass
    class State:
        place: jnp.ndarray
        time: int

    class Room(environment.Environment):
        default_params = environment.EnvParams(max_steps_in_episode=LIMIT)

        def reset(self, key, params):
            state = State(jnp.zeros(2, int), 0)
            return self.seen(state), state

        def step(self, key, state, action, params):
            place = jnp.clip(state.place + jnp.array(MOVES)[action], 0, SIDE - 1)
            won = (place == SIDE - 1).all()
            done = won | (state.time + 1 >= LIMIT)
            state = State(place * ~done, (state.time + 1) * ~done)
            return self.seen(state), state, won.astype(float), done, {}

        def seen(self, state):
            return (jnp.arange(SIDE * SIDE) == state.place[0] * SIDE + state.place[1]).astype(float)

        def action_space(self, params):
            return spaces.Discrete(4)

        def observation_space(self, params):
            return spaces.Box(0, 1, (SIDE * SIDE,))

    ppo = rejax.PPO.create(
        env=Room(), num_envs=copies, num_steps=ROLLOUT, num_epochs=EPOCHS, num_minibatches=MINIBATCHES,
        learning_rate=RATE, max_grad_norm=0.5, total_timesteps=steps, eval_freq=steps, skip_initial_evaluation=True,
        agent_kwargs={"activation": "tanh", "hidden_layer_sizes": HIDDEN},
    )  # fmt: skip
    return ppo.replace(eval_callback=lambda *_: 0).train


def grid_rejax(copies=COPIES, seeds=1):
    import jax

    started, steps = time.perf_counter(), 200 * copies * ROLLOUT
    train, key = rejax_ppo(steps, copies), jax.random.PRNGKey(0)
    if seeds > 1:
        train, key = jax.vmap(train), jax.random.split(key, seeds)
    train = jax.jit(train).lower(key).compile()
    compiled = time.perf_counter()
    jax.block_until_ready(train(key))
    return seeds * steps / (time.perf_counter() - compiled), compiled - started


def wide_rejax():
    return grid_rejax(copies=WIDE)


def vmap_rejax():
    return grid_rejax(seeds=16)


def seeds_rejax_vmap():
    import jax

    jax.block_until_ready(
        jax.jit(jax.vmap(rejax_ppo(SEED_STEPS)))(jax.random.split(jax.random.PRNGKey(0), 8))
    )


def seeds_rejax_processes():
    cores = sorted(os.sched_getaffinity(0))[:2]
    command = [sys.executable, __file__, "four_rejax_seeds"]
    halves = [
        subprocess.Popen(["taskset", "-c", str(core), *command], stdout=subprocess.DEVNULL)
        for core in cores
    ]
    assert [half.wait() for half in halves] == [0, 0]


def four_rejax_seeds():
    import jax

    train = jax.jit(rejax_ppo(SEED_STEPS))
    jax.block_until_ready([train(jax.random.PRNGKey(seed)) for seed in range(4)])


def time_sb3(model, warm, steps):
    started = time.perf_counter()
    model.learn(warm)
    warmed = time.perf_counter()
    model.learn(steps, reset_num_timesteps=False)
    return steps / (time.perf_counter() - warmed), warmed - started


def sb3_ppo(make, batches):
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    model = PPO(
        "MlpPolicy",
        DummyVecEnv([make] * COPIES),
        RATE,
        ROLLOUT,
        BATCH // MINIBATCHES,
        EPOCHS,
        ent_coef=0.01,
    )
    return time_sb3(model, BATCH, batches * BATCH)


def grid_sb3():
    import gymnasium

    class Room(gymnasium.Env):
        observation_space, action_space = (
            gymnasium.spaces.Discrete(SIDE * SIDE),
            gymnasium.spaces.Discrete(4),
        )

        def reset(self, *, seed=None, options=None):
            self.row = self.column = self.clock = 0
            return 0, {}

        def step(self, action):
            down, right = MOVES[action]
            self.row, self.column = (
                min(max(self.row + down, 0), SIDE - 1),
                min(max(self.column + right, 0), SIDE - 1),
            )
            self.clock += 1
            won = self.row == self.column == SIDE - 1
            return self.row * SIDE + self.column, float(won), won, self.clock >= LIMIT, {}

    return sb3_ppo(Room, 30)


def cartpole_sb3():
    import gymnasium

    return sb3_ppo(lambda: gymnasium.make("CartPole-v1"), 25)


def dqn_sb3():
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_vec_env

    model = DQN(
        "MlpPolicy", make_vec_env("CartPole-v1", 8), 1e-3, buffer_size=100_000, learning_starts=1000, batch_size=64,
        train_freq=16, gradient_steps=16, n_steps=3, policy_kwargs={"net_arch": list(HIDDEN)},
    )  # fmt: skip
    return time_sb3(model, 2048, 12_800)


def alien_sb3():
    import ale_py  # noqa: F401
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import VecFrameStack

    env = VecFrameStack(make_atari_env("ALE/Alien-v5", 8, env_kwargs={"frameskip": 1}), 4)
    return time_sb3(PPO("CnnPolicy", env, 2.5e-4, 128, 256, 4, ent_coef=0.01), 1024, 3072)


def ctf_hierax():
    from hierax.api.train import specify
    from hierax.experience.walk import RandomWalk
    from hierax.runs.session import Session

    walk = Session(specify("ctf", hierax_ppo(256), None, None, None, {})).collector

    def timed(rounds):
        started = time.perf_counter()
        for _ in range(rounds):
            walk.collect(RandomWalk(5), ROLLOUT)
        assert walk.episodes
        return time.perf_counter() - started

    first = timed(3)
    return 500 * 256 * ROLLOUT / timed(500), first


def ctf_gym_cap():
    import random

    import numpy as np
    from gym_cap.envs import CapEnv, cap_env
    from gym_cap.heuristic import Roomba

    # It was written for a gym with the old generator, and a `shape` that could be set.
    cap_env.Board.shape = None
    CapEnv.seed = lambda env: setattr(env, "np_random", np.random.RandomState(0))
    rules = Path(tempfile.mkdtemp()) / "rules.ini"
    rules.write_text("[elements]\nNUM_BLUE=1\nNUM_RED=2\nNUM_BLUE_UAV=0\nNUM_RED_UAV=0\n[settings]\nBLUE_PARTIAL=0\nRED_PARTIAL=0\n")  # fmt: skip
    env, steps = CapEnv(10, policy_red=Roomba(), config_path=rules), 20_000
    started = time.perf_counter()
    for _ in range(steps):
        if env.step([random.randrange(5)])[2]:
            env.reset()
    return steps / (time.perf_counter() - started), 0


def minigrid_alone():
    import gymnasium

    env, steps = gymnasium.make(f"minigrid:{MINIGRID}", disable_env_checker=True), 20_000
    env.reset(seed=0)
    actions, started = env.np_random.integers(7, size=steps).tolist(), time.perf_counter()
    for action in actions:
        if any(env.step(action)[2:4]):
            env.reset()
    return steps / (time.perf_counter() - started), 0


if __name__ == "__main__":
    begun = time.perf_counter()
    speed, start = globals()[sys.argv[1]]() or (8 * SEED_STEPS / (time.perf_counter() - begun), 0)
    peak = max(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    print(json.dumps([speed, start, peak / 1000]))
