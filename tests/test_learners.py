import gymnasium
import jax
import numpy as np
import pytest
from toys import ROOM_NEXT, Corridor, Forever, collector, finished_session, play, states

import hierax
from hierax.envs.layout import Field, Layout
from hierax.experience.walk import HeldActions
from hierax.learners.graph import Graph
from hierax.learners.networks import Scaler
from hierax.learners.planning import plan_to_win
from hierax.learners.ppo import PPOLearner
from hierax.learners.qlearning import action_values, double_q_target
from hierax.learners.rnd import Novelty
from hierax.learners.sparse import WINNERS, SparseNetwork

INDEX = {"observation": "index", "random_start": True}


def test_ppo_takes_the_shortest_path(room):
    agent = hierax.train(room, "ppo", steps=40_960, env_kwargs=INDEX, gamma=0.9).agent(greedy=True)
    total, seen = play(agent, hierax.make_env(room, observation="index"))
    assert (total, len(seen) - 1) == (1, 8)


def test_a_time_limit_is_not_an_ending():
    def make():
        return gymnasium.wrappers.TimeLimit(Forever(), 5)

    ppo = finished_session(make, "ppo", gamma=0.9, steps=10_000, rollout=10, eval_episodes=0)
    learner, state = ppo.state.learner, states(ppo.simulator.layout, 1)
    assert (learner.networks.model(state)[1] * learner.scales).item() == pytest.approx(10, abs=0.2)
    dqn = finished_session(make, "dqn", gamma=0.9, steps=12_800, eval_episodes=0).state.learner
    np.testing.assert_allclose(action_values(dqn.q.network, state), 10, atol=0.2)


@pytest.mark.parametrize("hold", [1, 2])
def test_q_learning_matches_value_iteration_over_actions_and_options(room, hold):
    class Held(hierax.DQN):
        pass

    Held.hold = hold
    settings = Held(gamma=0.9, n_step=1, epsilon=1, steps_per_update=4, learning_rate=3e-4)
    session = finished_session(room, settings, INDEX, steps=40_960, eval_episodes=0)
    exact = np.zeros((24, 4))
    for _ in range(100):
        values = exact.max(1)
        for cell, action in np.ndindex(23, 4):
            at, weight = ROOM_NEXT[cell, action], 1.0
            if hold == 2 and at != 23:
                at, weight = ROOM_NEXT[at, action], 0.9
            exact[cell, action] = weight * (1 if at == 23 else 0.9 * values[at])
    learned = action_values(session.state.learner.q.network, states(session.simulator.layout))
    assert np.abs(learned[:23, 0] - exact[:23]).max() < 0.04


def test_a_masked_action_never_enters_a_target():
    q = np.array([[[9.0, 1.0, 2.0]]])
    assert double_q_target(0, 1, q, q, np.array([[False, True, True]]), False).item() == 2
    assert double_q_target(0, 1, -q, -q, np.ones((1, 3), bool), True).item() == 0


def test_large_and_constant_inputs_are_scaled_to_a_sane_size():
    values = np.column_stack(
        [1e5 + np.random.default_rng(0).normal(0, 3, 999), np.full(999, 1e5 + 0.1)]
    ).astype(np.float32)
    scaled = np.asarray(Scaler.create(2).seen(values[:400]).seen(values[400:])(values))
    np.testing.assert_allclose([scaled.mean(0), scaled.std(0)], [[0, 0], [1, 0]], atol=0.01)


def test_exactly_k_hidden_units_win():
    layout, rng = Layout((Field("numbers", (2,)),), 4), np.random.default_rng(0)
    hidden = SparseNetwork.create(rng, layout, 5).hidden(layout.pack(rng.normal(size=(6, 2))))
    assert ((hidden > 0.268942).sum(1) == WINNERS).all()


def test_the_novelty_bonus_falls_only_where_the_agent_has_been(room):
    layout, _ = collector(room, 1, observation="index")
    novelty, visit = (
        Novelty.create(np.random.default_rng(0), layout, (64, 64), 12),
        jax.jit(Novelty.visit, static_argnums=5),
    )
    top_half = jax.tree.map(lambda leaf: leaf[None], states(layout, 12))
    for _ in range(150):
        novelty, _ = visit(novelty, top_half, jax.random.key(0), 3e-3, 0.99, 1)
    error = novelty.error(novelty.predictor.model, states(layout))
    assert 20 * error[:12].max() < error[12:].min()


def test_the_counted_model_and_its_plan_converge_to_the_true_ones():
    session = finished_session(
        "FrozenLake-v1", "landmarks", steps=30_000, eval_episodes=0, network_fallback=False
    )
    atlas, gamma = session.state.pilot.atlas, 0.97
    truth = gymnasium.make("FrozenLake-v1").unwrapped.P
    exact = np.zeros((16, 4))
    for _ in range(500):
        values = exact.max(1)
        for state, action in np.ndindex(16, 4):
            exact[state, action] = sum(
                p * (r + gamma * values[s] * (not end)) for p, s, r, end in truth[state][action]
            )
    cells = atlas.cells.nearest(atlas.cells.lens(states(session.simulator.layout, 16)))[0]
    plan, live = plan_to_win(atlas.graph, gamma), exact.max(1) > 0
    np.testing.assert_allclose(plan.values[cells][live], exact.max(1)[live], atol=0.06)
    assert (exact.max(1) - exact[np.arange(16), plan.best[cells].argmax(1)]).max() < 0.02
    down_from_start = atlas.graph.transitions(False).toarray()[
        atlas.graph.size + cells[0], cells[[0, 1, 4]]
    ]
    np.testing.assert_allclose(down_from_start, 1 / 3, atol=0.08)


def test_counting_one_by_one_equals_counting_at_once():
    rng = np.random.default_rng(0)
    steps = (
        rng.integers(5, size=300),
        rng.integers(2, size=300),
        rng.integers(5, size=300),
        rng.normal(size=300),
        rng.random(300) < 0.1,
    )
    whole = Graph.counted(np.ones((5, 2), bool), *steps, 3)
    grown = Graph.counted(np.ones((5, 2), bool), *(column[:1] for column in steps), 3)
    for step in list(zip(*(column.tolist() for column in steps), strict=True))[1:]:
        grown.count(*step, 3)
    np.testing.assert_allclose(
        grown.transitions(False).toarray(), whole.transitions(False).toarray()
    )
    np.testing.assert_allclose([grown.tries, grown.rewards], [whole.tries, whole.rewards])


def test_ppo_learns_the_same_when_it_skips_the_rows_between_decisions():
    layout, source = collector(lambda: Corridor(3), 2)
    moves, _ = source.collect(HeldActions(), 12)
    decided = moves._replace(duration=moves.duration * (np.arange(12)[:, None] % 3 == 2))
    decided = decided._replace(reward=np.random.default_rng(0).random((12, 2), np.float32))
    settings = hierax.PPO(hidden=(4,), epochs=2, minibatches=1)
    start = PPOLearner.create(np.random.default_rng(0), layout, 2, settings)

    def policy(most):
        update = jax.jit(PPOLearner.update, static_argnums=(5, 6))
        learned = update(start, [decided], [1.0], 0.1, jax.random.key(0), settings, most)
        return learned.networks.model(layout.pack([0, 1]))[0]

    assert abs(policy(None) - np.log(0.5)).max() > 0.05
    np.testing.assert_allclose(policy(9), policy(None), atol=1e-4)
