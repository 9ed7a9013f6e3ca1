import json
import re
import shutil
import subprocess
from html import unescape

import pytest

import hierax

MEASURE = """<iframe src="report.html" style="width: %dpx; border: 0" onload="
  const page = this.contentDocument, images = [...page.images];
  document.title = JSON.stringify({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    broken: images.filter(image => !image.naturalWidth).length,
    pictures: images.map(image => image.alt),
    markup: page.querySelectorAll('b').length,
    requests: this.contentWindow.performance.getEntriesByType('resource').length,
    lead: page.querySelector('.lead').textContent});
"></iframe>"""


def in_chromium(folder, width):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed, so no report was opened in a browser")
    (folder / "frame.html").write_text(MEASURE % width)
    flags = [
        "--headless",
        "--no-sandbox",
        "--allow-file-access-from-files",
        "--disable-background-networking",
    ]
    command = [
        chromium,
        *flags,
        f"--user-data-dir={folder / 'profile'}",
        "--dump-dom",
        (folder / "frame.html").as_uri(),
    ]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(unescape(re.search("<title>(.*)</title>", page)[1]))


@pytest.mark.parametrize(("env", "width"), [("<b>x.txt", 360), ("CartPole-v1", 1200)])
def test_a_runs_page_is_whole_fits_the_screen_and_keeps_text_as_text(
    tmp_path, monkeypatch, env, width
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "<b>x.txt").write_text("S..#..\n.....G\n")
    hierax.train(env, steps=600, eval_episodes=2, network_fallback=False, num_options=4, out="run")
    assert (tmp_path / "run/report.html").stat().st_size < 5_000_000
    seen = in_chromium(tmp_path / "run", width)
    assert seen["lead"].startswith(f"landmarks on {env} ")
    assert seen["pictures"] == [
        "Learning",
        "What it found",
        "Options",
        "Features",
        "Coverage",
        "An episode",
    ]
    assert [seen[fault] for fault in ("overflow", "broken", "markup", "requests")] == [0] * 4


def test_a_comparisons_page_fits_a_phone(tmp_path, room):
    hierax.compare(room, {"<b>x</b>": "landmarks"}, 1, steps=400, out=tmp_path)
    seen = in_chromium(tmp_path, 360)
    assert "<b>x</b> is first" in seen["lead"]
    assert [seen[fault] for fault in ("overflow", "broken", "markup", "requests")] == [0] * 4
