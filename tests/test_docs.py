"""The manual's examples run, and print what it says."""

import json
import re
import shlex
from pathlib import Path

import pytest

from editsr_jax.app.cli import main

ROOT = Path(__file__).parents[1]
PAGES = "\n".join(page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", PAGES, re.DOTALL), ids=len)
def test_python_examples(code, capsys):
    exec(code, {})
    (promised,) = re.findall(r"sympy\(\)\)  # (.*)", code)
    assert promised in capsys.readouterr().out.splitlines()


def test_the_example_table_gives_the_pendulum_s_law(capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    (command,) = re.findall(r"^editsr (fit .* --json)$", PAGES, re.MULTILINE)
    assert main([*shlex.split(command), "--max-time", "30"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert "radius**2" in result["formula"] and "mass" not in result["formula"]
    assert result["rmse"] < 3e-4
