"""The examples in the README and the manual, run in order, page by page."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from hierax.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?:.*\n)*?)```', re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_the_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    text, names = page.read_text(encoding="utf-8"), {}
    for target in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / target).exists()
    for language, title, code in BLOCK.findall(re.sub(r"(?s)```\w+ notest.*?```", "", text)):
        if title:
            Path(title).write_text(code)
        elif language == "python":
            exec(code, names)
        elif language == "sh":
            for program, *arguments in map(shlex.split, code.splitlines()):
                assert program != "hierax" or main(arguments) == 0
