"""The manual's examples run, in their order on each page, and print what it says."""

import inspect
import re
import shlex
import shutil
from pathlib import Path

import pytest

import editsr_jax
from editsr_jax.app.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *(ROOT / "docs" / f"{name}.md" for name in ("usage", "knowledge", "answers", "rules")),
]


@pytest.fixture(params=PAGES, ids=lambda page: page.stem)
def page(request, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return request.param.read_text("utf-8")


def test_python_examples(page, capsys):
    namespace = {"__name__": "__main__"}
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    exec(code, namespace)
    promised = re.findall(r"print\(.*\)  # (.*)", code)
    assert promised and {*promised} <= {*capsys.readouterr().out.splitlines()}


@pytest.mark.parametrize("name", editsr_jax.__all__)
def test_the_reference_names_all_that_is_public(name):
    public = getattr(editsr_jax, name)
    sections = (ROOT / "docs" / "reference.md").read_text("utf-8").split("\n## ")
    (section,) = (section for section in sections if section.startswith(name))
    members = {member for member in vars(public) if not member.startswith(("_", "set_"))}
    assert members | {*inspect.signature(public).parameters} <= {*re.findall(r"\w+", section)}


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            text = (page.parent / (file or page.name)).read_text("utf-8", "replace")
            titles = ["", *re.findall(r"^#+ (.*)", text, re.MULTILINE)]
            assert anchor in [title.lower().replace(" ", "-") for title in titles], page


def test_commands(page, capsys):
    commands = re.findall(
        r"^(?:\$ python run.py )?editsr (.*)$", page.replace("\\\n", ""), re.MULTILINE
    )
    assert commands and all(main(shlex.split(command)) == 0 for command in commands)
    if "$ python run.py editsr" in page:
        assert re.search(r"^period = .*radius\*\*2/length", capsys.readouterr().out, re.MULTILINE)
