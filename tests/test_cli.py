import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from html import unescape
from pathlib import Path

import pytest
from PIL import Image

import hierax
from hierax.cli import main
from hierax.settings import METHODS


def hierax_process(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "hierax", *map(str, arguments)], text=True, **options
    )


def test_help_and_import_load_no_jax():
    program = (
        "import sys, hierax.cli\n"
        "try: hierax.cli.main(['train', '--method', 'snac', '--help'])\n"
        "finally: print('jax' in sys.modules)"
    )
    output = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert "--option-length" in output
    assert output.endswith("False\n")


def test_list_names_every_method(capsys):
    assert main(["list"]) == 0
    output = capsys.readouterr().out
    assert all(name in output for name in [*METHODS, "four-rooms", "snac-2"])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian ctf", "Did you mean 'train'"),
        ("train four-room", "Did you mean 'four-rooms'"),
        ("train ctf --method snak", "Did you mean 'snac'"),
        ("train ctf --stepz 5", "--stepz"),
        ("train ctf --steps 0", "at least 1"),
        ("train ctf --method ppo --gamma 1", "below 1"),
        ("train ctf --env-arg enemies=3", "1 or 2"),
        ("train ctf --env-arg enemies", "KEY=VALUE"),
        ("train missing.txt", "No such file"),
        ("discover ctf --method ppo", "finds no options"),
        ("eval nowhere", "not a run folder"),
        ("compare ctf --methods ppo snac --grid colour=1,2", "colour"),
        ("reproduce snac-9", "Unknown figure"),
    ],
)
def test_a_mistake_ends_with_status_2_and_one_message(
    tmp_path, monkeypatch, capsys, command, message
):
    monkeypatch.chdir(tmp_path)
    try:
        status = main(command.split())
    except SystemExit as exit:
        status = exit.code
    assert status == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_train_eval_report_and_the_reports_own_command(tmp_path, monkeypatch, capsys, room):
    monkeypatch.chdir(tmp_path)
    flags = "--method snac --steps 1.6384e4 --env-arg slip=0.1 --no-split --hidden 32 32 --successor-updates 500"
    assert main(["train", str(room), *flags.split()]) == 0
    folder = Path("runs/room-snac-seed-0")
    assert "succeeds in" in capsys.readouterr().out
    assert main(["eval", str(folder), "--gif", "play.gif", "--episodes", "32"]) == 0
    assert float(re.search("success_rate: (.*)", capsys.readouterr().out)[1]) >= 0.8
    with Image.open("play.gif") as animation:
        assert animation.n_frames > 5
    assert main(["report", str(folder), "--figures", "svg"]) == 0
    assert {"learning.svg", "options.svg", "coverage.svg"} <= {
        path.name for path in (folder / "figures").iterdir()
    }
    command = unescape(re.search("<pre>(.*)</pre>", (folder / "report.html").read_text())[1])
    assert main([*shlex.split(command)[1:], "--out", "again"]) == 0
    assert Path("again/curve.csv").read_text() == (folder / "curve.csv").read_text()


def test_compare_takes_the_methods_settings_and_a_grid(tmp_path, capsys, room):
    flags = "--methods landmarks --seeds 3 4 --steps 500 --grid first-walk=50,100 --max-cells 999"
    assert main(["compare", str(room), *flags.split(), "--out", str(tmp_path)]) == 0
    assert capsys.readouterr().out.count("2 of 2") == 2
    settings = json.loads((tmp_path / "landmarks,first_walk=50/seed-4/settings.json").read_text())
    assert settings["method_settings"]["max_cells"] == 999


def test_ctrl_c_and_kills_lose_nothing(tmp_path):
    task = {"steps": 6000, "eval_every": 500, "eval_episodes": 2, "env_kwargs": {"size": 11}}
    flags = "train maze --env-arg size=11 --steps 6000 --eval-every 500 --eval-episodes 2 --out"
    command = [*flags.split(), tmp_path]
    curve = tmp_path / "curve.csv"
    for stop, status in ((signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGKILL, -9)):
        size = curve.stat().st_size if curve.exists() else 0
        with hierax_process(*command, stderr=subprocess.PIPE) as process:
            while process.poll() is None and not (curve.exists() and curve.stat().st_size > size):
                time.sleep(0.01)
            os.kill(process.pid, stop)
            assert "Traceback" not in process.communicate()[1]
        assert process.returncode == status
    assert hierax.train("maze", out=tmp_path).curve == hierax.train("maze", **task).curve
