"""Options that hierax found, used by Stable-Baselines3's PPO on a maze that it cannot solve alone.

Needs both libraries in one environment: pip install hierax stable-baselines3
"""

from stable_baselines3 import PPO

import hierax

MAZE = {"size": 31, "observation": "index"}
STEPS = 60_000


def train_and_play(env, decisions):
    model = PPO("MlpPolicy", env, n_steps=min(decisions // 8, 2048), seed=0).learn(decisions)
    wins = 0
    for seed in range(10):
        (observation, info), ended = env.reset(seed=seed), []
        while not any(ended):
            observation, _, *ended, info = env.step(int(model.predict(observation)[0]))
        wins += info["is_success"]
    return wins


options = hierax.discover("maze", steps=5000, env_kwargs=MAZE)
wrapped = hierax.OptionsAsActions(hierax.make_env("maze", **MAZE), options)
print(f"With options: {train_and_play(wrapped, 1024)} of 10 episodes reach the goal.")
print(f"Alone: {train_and_play(hierax.make_env('maze', **MAZE), STEPS)} of 10.")
