"""Run folders: repeating, resuming, and losing nothing."""

import json
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import filelock
import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from toys import Corridor, play

import hierax
from hierax import storage
from hierax.envs.layout import Observation
from hierax.settings import METHODS

QUICK = {
    "encoder_updates": 50, "successor_updates": 50, "option_updates": 50, "laplacian_updates": 50,
    "num_options": 4, "random_subgoal_steps": 1024,
}  # fmt: skip
FINDERS = [
    name
    for name, kind in METHODS.items()
    if kind.finds_options and kind.__module__.startswith("hierax")
]


def quick(method):
    return {name: value for name, value in QUICK.items() if name in METHODS[method].names()}


def interrupt(row):
    os.kill(os.getpid(), signal.SIGINT)


@pytest.mark.parametrize("method", ["landmarks", "snac", "dqn", "unified-hrl", "ppo-rnd"])
def test_a_stopped_and_resumed_run_equals_an_unbroken_one(tmp_path, method):
    settings = {"steps": 8192, "seed": 1, "eval_every": 2048, "report": False, **quick(method)}
    whole = hierax.train("key-lock", method, out=tmp_path / "whole", **settings)
    with pytest.raises(KeyboardInterrupt):
        hierax.train("key-lock", method, out=tmp_path / "parts", callback=interrupt, **settings)
    assert json.loads((tmp_path / "parts/summary.json").read_text())["steps"] < 3000
    parts = hierax.train("key-lock", out=tmp_path / "parts", report=False)
    assert (parts.curve, parts.summary["eval_steps"]) == (whole.curve, whole.summary["eval_steps"])
    assert (parts.out / "agent.npz").read_bytes() == (whole.out / "agent.npz").read_bytes()


@pytest.mark.parametrize("method", [name for name in FINDERS if name != "random-options"])
def test_options_save_load_and_run_under_ppo_and_dqn_on_a_gymnasium_environment(tmp_path, method):
    found = hierax.discover(
        Corridor, method, steps=2048, out=tmp_path, report=False, **quick(method)
    )
    loaded = hierax.load_options(tmp_path)
    np.testing.assert_array_equal(found.features(range(6)), loaded.features(range(6)))
    for learner in (hierax.PPO(num_envs=8, rollout=32), hierax.DQN(exploration_steps=1500)):
        summary = hierax.train(
            Corridor, learner, options=loaded, steps=3072, eval_episodes=8
        ).summary
        assert summary["success_rate"] >= 0.75
        assert summary["inherited_steps"] == loaded.steps <= 2048


@pytest.fixture
def folder(tmp_path):
    hierax.train(Corridor, steps=600, out=tmp_path / "run", report=False)
    return tmp_path / "run"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name[0] != "."}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed is 0 there and 1 here"),
        ({"method": "ppo"}, "method is 'landmarks'"),
        ({"max_cells": 5}, "max_cells"),
        ({"env_kwargs": {"limit": 9}}, "environment argument limit"),
        ({"steps": 100}, "already taken"),
        ({"max_cels": 5}, "Did you mean 'max_cells'"),
    ],
)
def test_another_run_is_refused_by_name(folder, change, message):
    before = contents(folder)
    with pytest.raises(hierax.UsageError, match=message):
        hierax.train(Corridor, out=folder, **change)
    assert contents(folder) == before


def test_more_steps_extend_a_run_and_keep_its_rows(folder):
    before = (folder / "curve.csv").read_text()
    run = hierax.train(Corridor, steps=900, out=folder, report=False)
    assert (folder / "curve.csv").read_text().startswith(before)
    assert [row["steps"] for row in run.curve] == sorted({row["steps"] for row in run.curve})
    assert run.summary["steps"] == 900
    assert "not exact" in run.summary["notes"][0]


def test_a_cut_off_checkpoint_is_named_and_the_one_before_is_used(folder, caplog):
    (folder / "checkpoint.npz").write_bytes((folder / "checkpoint.npz").read_bytes()[:999])
    assert hierax.train(Corridor, steps=900, out=folder, report=False).summary["steps"] == 900
    assert "checkpoint.npz is damaged" in caplog.text


def test_a_full_disk_harms_nothing(folder, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = contents(folder)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(hierax.UsageError, match="No space left"):
        hierax.train(Corridor, steps=900, out=folder)
    assert contents(folder) == before


def test_a_kill_between_any_two_file_operations_loses_nothing(folder, tmp_path, monkeypatch):
    moments, replace = [], Path.replace

    def copying_first(source, target):
        moments.append(folder.copy(tmp_path / f"killed-{len(moments)}"))
        return replace(source, target)

    with monkeypatch.context() as patched:
        patched.setattr(Path, "replace", copying_first)
        hierax.train(Corridor, steps=650, out=folder, report=False)
    assert len(moments) >= 8
    for killed in moments[:30]:
        assert play(hierax.load(killed), Corridor())[0] == 1
        run = hierax.train(Corridor, steps=650, out=killed, report=False)
        assert run.summary["steps"] == 650
        assert [row["steps"] for row in run.curve] == sorted({row["steps"] for row in run.curve})


def test_a_run_resumes_after_its_environment_raised(tmp_path):
    class Fragile(Corridor):
        lifetime = 700

        def step(self, action):
            Fragile.lifetime -= 1
            return super().step(action) if Fragile.lifetime else 1 / 0

    settings = {
        "steps": 1000,
        "eval_every": 200,
        "eval_episodes": 1,
        "out": tmp_path,
        "report": False,
    }
    with pytest.raises(hierax.UsageError, match="ZeroDivisionError"):
        hierax.train(Fragile, **settings)
    assert json.loads((tmp_path / "summary.json").read_text())["steps"] >= 200
    assert hierax.train(Fragile, **settings).summary["steps"] == 1000


def test_scaling_travels_to_another_process(tmp_path):
    def make():
        return Corridor(
            space=gymnasium.spaces.Box(0, 2000, (1,)), show=lambda env: [1000.0 + env.cell]
        )

    run = hierax.train(
        make, hierax.PPO(num_envs=4, rollout=32), steps=1024, out=tmp_path, report=False
    )
    program = (
        "import sys, hierax; agent = hierax.load(sys.argv[1]);"
        "print([agent.act([1000.0 + step % 5]) for step in range(200)])"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True)
    agent = run.agent()
    assert json.loads(printed) == [agent.act([1000.0 + step % 5]) for step in range(200)]


def test_compiling_stops_after_the_first_rounds(folder, caplog):
    counts = []
    with jax.log_compiles():
        hierax.train(
            Corridor,
            hierax.PPO(num_envs=8, rollout=32),
            options=folder,
            steps=2560,
            eval_every=256,
            callback=lambda row: counts.append(caplog.text.count("Compiling")),
        )
    assert 0 < counts[1] == counts[-1]


def test_a_folder_in_use_or_with_other_files_is_refused(folder):
    with (
        filelock.FileLock(folder / ".lock"),
        pytest.raises(hierax.UsageError, match="Another command"),
    ):
        hierax.train(Corridor, steps=900, out=folder)
    with pytest.raises(hierax.UsageError, match="other files"):
        hierax.train(Corridor, out=folder.parent)


def test_a_folder_never_causes_an_import(folder):
    with pytest.raises(hierax.UsageError, match="--env toys:Corridor"):
        hierax.evaluate(folder)
    assert hierax.evaluate(folder, Corridor, episodes=3)["success_rate"] == 1


def test_options_for_other_spaces_are_refused_with_both(folder):
    with pytest.raises(hierax.UsageError, match=r"sizes \(6,\).*shape \(4,\)"):
        hierax.train("CartPole-v1", options=folder)


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_options_as_actions_is_an_ordinary_environment(folder):
    env = hierax.OptionsAsActions(Corridor(show=int_cell), folder, gamma=0.9)
    check_env(env, skip_render_check=True)
    env = pickle.loads(pickle.dumps(env))
    lengths = []
    for slot in range(env.action_space.n):
        env.reset(seed=0)
        *_, info = env.step(slot)
        assert info["discount"] == pytest.approx(0.9 ** info["option_length"])
        lengths.append(info["option_length"])
    assert (max(lengths), lengths[-2:]) == (5, [1, 1])


def int_cell(env):
    return int(env.cell)


def test_rows_reach_a_callback_and_tensorboard(tmp_path):
    rows = []
    assert (
        hierax.train(Corridor, steps=600, callback=rows.append, tensorboard=tmp_path).curve == rows
    )
    assert b"success_rate" in next(tmp_path.iterdir()).read_bytes()


leaves = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=3)
)


@given(
    st.recursive(
        leaves,
        lambda inner: (
            st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(max_size=3), inner)
        ),
    )
)
def test_any_tree_survives_storage(tree):
    assert storage.loads(storage.dumps(tree)) == tree


@pytest.mark.parametrize(
    "source", sorted(Path(__file__).parent.glob("format-*/*/")), ids=lambda path: path.name
)
def test_folders_of_every_format_open_and_resume(tmp_path, source):
    folder = source.copy(tmp_path / "run")
    summary = json.loads((folder / "summary.json").read_text())
    env = gymnasium.wrappers.TimeLimit(hierax.make_env(folder / "map.txt", observation="index"), 30)
    assert play(hierax.load(folder, greedy=True), env)[0] == 1
    run = hierax.train(folder / "map.txt", out=folder, steps=summary["budget"] + 1024)
    assert run.summary["steps"] > summary["steps"]


def test_a_stored_image_network_and_tracker_give_what_they_gave():
    saved = storage.loads((Path(__file__).parent / "format-1/seeing.npz").read_bytes())
    network, observation, outputs = saved["network"]
    observation = Observation(*observation)
    np.testing.assert_allclose(network.seen(observation)(observation), outputs, rtol=1e-4)
    tracker, stacks, readings = saved["tracker"]
    np.testing.assert_array_equal(tracker(stacks, np.full((len(stacks), 2), 4.0)), readings)
