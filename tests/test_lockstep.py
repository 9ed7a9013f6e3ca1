import functools

import jax
import numpy as np
import pytest

import hierax
from hierax import lockstep


def test_calls_that_match_are_made_as_one_and_the_odd_ones_out_still_finish():
    traces = []

    @lockstep.jit("power")
    def raised(x, power):
        traces.append(power)
        return x**power

    def task(start, rounds, power=2):
        x = np.float32(start)
        for _ in range(rounds):
            x = raised(x, power)
        return float(x) if start else 1 / 0

    plans = [(2, 1), (2, 3), (3, 2), (0, 1), (2, 2, 3)]
    runs = lockstep.in_lockstep([functools.partial(task, *plan) for plan in plans])
    assert isinstance(runs.pop(3).exception(), ZeroDivisionError)
    assert [run.result() for run in runs] == [4, 256, 81, 512]
    assert sorted(traces) == [2, 3]


@pytest.mark.parametrize(
    "method", [hierax.PPO(), hierax.DQN(warmup_steps=1500)], ids=["ppo", "dqn"]
)
def test_seeds_under_vmap_learn_what_they_do_alone(room, method):
    def weights(seed):
        run = hierax.train(room, method, steps=2048, seed=seed, eval_episodes=0)
        return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(run.agent().policy)])

    first, second = lockstep.in_lockstep([functools.partial(weights, seed) for seed in (0, 1)])
    np.testing.assert_allclose(second.result(), weights(1), atol=2e-3)
    assert np.abs(first.result() - second.result()).max() > 0.1
