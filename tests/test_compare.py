import csv
import math
import os
import threading
import time

import distributed
import gymnasium
import numpy as np
import pytest
from corner_options import CornerOptions
from toys import Corridor

import hierax
from hierax.runs import sweep
from hierax.runs.statistics import Arrivals, interquartile_mean, iqm_interval


def test_statistics_match_the_hand_calculation():
    scores = [0, 1, 2, 3, 5, 9, 10, 100]
    assert interquartile_mean(np.array(scores)) == 4.75
    _, low, high = iqm_interval(scores)
    assert 0 < low < 4.75 < high < 100
    assert Arrivals.of([10, 20, 30, math.inf, math.inf], budget=50) == (3, 30, 32)


def test_a_comparison_resumes_adds_what_is_missing_and_keeps_text_as_text(tmp_path):
    methods = {"=1+1": "landmarks", "<b>x</b>": hierax.Landmarks(first_walk=50)}
    hierax.compare(Corridor, methods, seeds=1, steps=400, out=tmp_path)
    stamp = (tmp_path / "=1+1/seed-0/summary.json").stat().st_mtime_ns
    comparison = hierax.compare(Corridor, methods, seeds=[0, 7], steps=400, out=tmp_path)
    assert (tmp_path / "=1+1/seed-0/summary.json").stat().st_mtime_ns == stamp
    assert str(comparison).count("2 of 2") == 2
    with (tmp_path / "results.csv").open() as file:
        assert [(row["method"], row["seed"]) for row in csv.DictReader(file)] == [
            ("'=1+1", "0"),
            ("'=1+1", "7"),
            ("<b>x</b>", "0"),
            ("<b>x</b>", "7"),
        ]
    page = hierax.write_report(tmp_path).read_text()
    assert "&lt;b&gt;x" in page
    assert "<b>x" not in page


def test_a_run_that_raises_and_a_worker_that_dies_stop_no_other(tmp_path):
    died, parent = tmp_path / "died", os.getpid()

    class Treacherous(Corridor):
        def step(self, action):
            if not died.exists() and os.getpid() != parent:
                died.touch()
                os._exit(1)
            return super().step(action)

        def reset(self, *, seed=None, options=None):
            self.resets = getattr(self, "resets", 0) + 1
            if self.resets > 100:
                raise RuntimeError("worn out")
            return super().reset(seed=seed)

    comparison = hierax.compare(
        Treacherous,
        ["landmarks"],
        seeds=1,
        grid={"steps": [300, 310, 5000]},
        eval_episodes=1,
        out=tmp_path / "out",
    )
    assert [row["steps"] for row in comparison.rows] == [300, 310, None]
    assert "worn out" in comparison.failures[0]
    assert "worn out" in (tmp_path / "out/report.html").read_text()


def test_an_id_that_only_this_process_knows_works_on_a_worker():
    gymnasium.register("OnlyInThisSweep-v0", entry_point=lambda: Corridor(4))
    comparison = hierax.compare("OnlyInThisSweep-v0", "landmarks", 1, steps=300)
    assert comparison.rows[0]["success_rate"] == 1


def test_what_cannot_be_sent_fails_before_any_run(tmp_path):
    lock = threading.Lock()
    with pytest.raises(hierax.UsageError, match="cannot be sent"):
        hierax.compare(lambda: lock and Corridor(), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_cluster_that_loses_a_worker_gives_the_local_results(tmp_path, monkeypatch):
    monkeypatch.setattr(sweep, "SEGMENT_SECONDS", 0.3)
    task = {
        "env": "maze",
        "methods": ["landmarks"],
        "seeds": 2,
        "steps": 5000,
        "env_kwargs": {"size": 16, "slip": 0.1},
        "eval_every": 2000,
    }
    local = hierax.compare(**task)
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        pids, killed = client.run(os.getpid), []

        def kill_a_busy_worker():
            deadline = time.monotonic() + 100
            while not killed and time.monotonic() < deadline:
                busy = [worker for worker, tasks in client.processing().items() if tasks]
                if busy and list(tmp_path.glob("*/*/summary.json")):
                    os.kill(pids[busy[0]], 9)
                    killed.append(busy[0])
                time.sleep(0.02)

        (killer := threading.Thread(target=kill_a_busy_worker)).start()
        remote = hierax.compare(**task, out=tmp_path, scheduler=cluster.scheduler_address)
        killer.join()
        address = cluster.scheduler_address
        with_processes = hierax.compare(
            "Taxi-v4", "landmarks", 1, steps=50, eval_episodes=0, env_workers=1, scheduler=address
        )
    assert killed
    assert not remote.failures
    assert [run.curve for run in remote.outcomes.values()] == [
        run.curve for run in local.outcomes.values()
    ]
    assert not with_processes.failures
    assert hierax.evaluate(tmp_path / "landmarks/seed-1", episodes=5)["success_rate"] == 1


def test_the_example_method_works_from_outside_the_package(tmp_path, room):
    settings = CornerOptions(option_updates=300, num_options=4)
    comparison = hierax.compare(
        room,
        [settings],
        seeds=1,
        steps=16_384,
        out=tmp_path,
        env_kwargs={"observation": "position"},
    )
    assert comparison.rows[0]["success_rate"] >= 0.8
    assert len(hierax.load_options(tmp_path / "corners/seed-0")) == 4
