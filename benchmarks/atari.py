"""Scores in Atari games, one run at a time: `python atari.py NAME SEED [STEPS]`. A run resumes.

`alien-sb3` needs the interpreter of the peers.
"""

import resource
import sys

from common import RESULTS, remembered

ALIEN, ROOM, GAMES_PLAYED = "ALE/Alien-v5", "ALE/MontezumaRevenge-v5", 32


def runs():
    import hierax
    from hierax.api.reproduce import CURVES

    alien, room = CURVES["snac-7"], CURVES["unified-3"]
    in_alien = {"eval_every": 250_000, "eval_episodes": GAMES_PLAYED, **alien.settings}
    in_room = {"eval_episodes": 8, "success_return": 400, "stop_at_success": 1, **room.settings}
    dqn = hierax.DQN(
        num_envs=16, hidden=(256,), n_step=8, steps_per_update=16, epsilon=0.02, exploration_steps=30_000
    )  # fmt: skip
    held = hierax.PPORepeat(hidden=(256,), learning_rate=1e-3)
    unclipped = {"env_kwargs": {"life_ends_episode": True, "clip_rewards": False}}
    return {
        "alien-ppo-repeat": (ALIEN, held, alien.steps, in_alien | unclipped),
        **{f"alien-{n}": (ALIEN, m, alien.steps, in_alien) for n, (m, _) in alien.methods.items()},
        "alien-dqn": (ALIEN, dqn, alien.steps, in_alien),
        "alien-landmarks": (ALIEN, "landmarks", alien.steps, in_alien | {"eval_every": 100_000}),
        **{f"room-{n}": (ROOM, m, room.steps, in_room | {"eval_every": 50_000}) for n, (m, _) in room.methods.items()},
        "room-landmarks": (ROOM, hierax.Landmarks(network_fallback=False), 1_000_000, in_room | {"eval_every": 25_000}),
    }  # fmt: skip


def label(name, cut):
    """A shorter budget anneals sooner, so it is another run."""
    return f"{name}-{cut}" if cut else name


def ours(name, seed, cut):
    import hierax

    game, method, steps, settings = runs()[name]
    settings = {"steps": steps} | settings | ({"steps": cut} if cut else {})
    del settings["measure"]

    def show(row):
        gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{row['steps']:,} steps: {row['mean_return']:.0f}, {gigabytes:.1f} GB", flush=True)

    out = RESULTS / label(name, cut) / f"seed-{seed}"
    run = hierax.train(game, method, seed=seed, out=out, callback=show, **settings)
    return [(row["steps"], row["mean_return"]) for row in run.curve]


def stable_baselines(seed):
    """With the settings of its RL Zoo for Atari."""
    import ale_py  # noqa: F401
    from stable_baselines3 import PPO
    from stable_baselines3.common.callbacks import CheckpointCallback
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecFrameStack

    def games(seed):
        return VecFrameStack(make_atari_env(ALIEN, 8, seed, env_kwargs={"frameskip": 1}), 4)

    model = PPO(
        "CnnPolicy", games(8 * seed), lambda left: 2.5e-4 * left, n_steps=128, batch_size=256,
        n_epochs=4, clip_range=lambda left: 0.1 * left, ent_coef=0.01, seed=seed,
    )  # fmt: skip
    saves = RESULTS / "alien-sb3" / f"seed-{seed}"
    if earlier := sorted(saves.glob("*.zip"), key=lambda path: path.stat().st_mtime):
        model = PPO.load(earlier[-1], model.env)
    saving = CheckpointCallback(12_800, saves)
    model.learn(500_000 - model.num_timesteps, saving, reset_num_timesteps=False)
    score, _ = evaluate_policy(model, games(8 * seed + 10_000), GAMES_PLAYED, deterministic=False)
    return [(model.num_timesteps, float(score))]


if __name__ == "__main__":
    name, seed, cut = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else None
    scores = remembered(
        f"{label(name, cut)}/{seed}",
        lambda: stable_baselines(seed) if name == "alien-sb3" else ours(name, seed, cut),
    )
    print(name, seed, "steps and score:", scores)
