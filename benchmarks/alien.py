"""Scores on Alien: `python alien.py NAME SEED`. `sb3` runs with the peers' interpreter."""

import sys

from common import remembered

GAME, GAMES_PLAYED = "ALE/Alien-v5", 32
PPO = {"hidden": (256,), "learning_rate": 1e-3, "clip": 0.1}
DQN = {
    "image_encoder": "nature", "num_envs": 64, "hidden": (256,), "n_step": 8, "batch_size": 128,
    "steps_per_update": 16, "learning_rate": 5e-4, "target_rate": 0.01, "epsilon": 0.01,
    "exploration_steps": 100_000, "replay_size": 300_000,
}  # fmt: skip
RUNS = {
    "snac": ("snac", 2_000_000, PPO | {"successor_updates": 1000}),
    "sf-eigenoptions": ("sf-eigenoptions", 2_000_000, PPO | {"successor_updates": 1000}),
    "ppo": ("ppo", 2_000_000, PPO),
    "ppo-short": ("ppo", 500_000, PPO),
    "dqn": ("dqn", 2_000_000, DQN),
}


def ours(name, seed):
    import hierax

    method, steps, settings = RUNS[name]
    rows = []

    def note(row):
        rows.append((row["steps"], row["mean_return"]))
        print(name, seed, *rows[-1], flush=True)

    hierax.train(
        GAME, method, steps=steps, seed=seed, eval_every=500_000, eval_episodes=GAMES_PLAYED,
        env_kwargs={"life_ends_episode": True}, callback=note, **settings,
    )  # fmt: skip
    return rows


def stable_baselines(seed, steps=500_000):
    """With the settings of its RL Zoo for Atari."""
    import ale_py  # noqa: F401
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecFrameStack

    def games(seed):
        return VecFrameStack(make_atari_env(GAME, 8, seed, env_kwargs={"frameskip": 1}), 4)

    model = PPO(
        "CnnPolicy", games(8 * seed), lambda left: 2.5e-4 * left, n_steps=128, batch_size=256,
        n_epochs=4, clip_range=lambda left: 0.1 * left, ent_coef=0.01, seed=seed,
    )  # fmt: skip
    model.learn(steps)
    score, _ = evaluate_policy(model, games(8 * seed + 10_000), GAMES_PLAYED, deterministic=False)
    return [(model.num_timesteps, float(score))]


if __name__ == "__main__":
    name, seed = sys.argv[1], int(sys.argv[2])
    scores = remembered(
        f"alien/{name}-{seed}",
        lambda: stable_baselines(seed) if name == "sb3" else ours(name, seed),
    )
    print(name, seed, "steps and score:", scores)
