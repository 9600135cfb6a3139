import json

import numpy as np
import pytest
import sympy

from editsr_jax.evaluation import command, trials
from editsr_jax.evaluation.ablation import Outcome, tabulate
from editsr_jax.evaluation.generated import generated_suite
from editsr_jax.evaluation.problems import SUITES, compute, parse_formula, pose, read_suite
from editsr_jax.evaluation.scoring import is_recovered

x0, x1 = sympy.symbols("x:2")
LAW = 2 * x0 * sympy.exp(-x1 / 2)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (LAW, True),
        (2.01 * x0 * sympy.exp(-0.49 * x1), True),
        (LAW + 0.01 * x1, False),  # A term that the law does not have.
        (2.0 * x0 / (1 + 0.01 * x1) ** 50, False),  # An impostor.
        (
            LAW * (sum(sympy.sin(k * x0) ** 2 + sympy.cos(k * x0) ** 2 for k in (1, 2, 3)) / 3),
            False,
        ),
        (sympy.sqrt(-1.0 * x0), False),
    ],
)
def test_only_the_law_counts_as_recovered(answer, expected):
    X = np.random.default_rng(0).uniform(1, 3, (200, 2))
    assert is_recovered(answer, LAW, X, compute(LAW, X)) == expected


@pytest.mark.parametrize("suite", SUITES)
def test_every_bundled_problem_gives_rows(suite):
    rng = np.random.default_rng(0)
    for problem in read_suite(suite):
        X, y = pose(problem, 1, rng).draw(40, rng)
        assert X.shape == (40, len(problem.variables) + 1) and np.ptp(y) > 0, problem.name


@pytest.mark.parametrize(
    "text", ["__import__('os')", "x.real", "y", "sin(x, x)", "x +", "x" * 3000]
)
def test_only_arithmetic_is_parsed(text):
    with pytest.raises(ValueError):
        parse_formula(text, {"x": x0})


def test_a_variable_may_shadow_a_constant():
    assert parse_formula("E*pi/2 - -sqrt(I)", {"E": x0, "I": x1}) == x0 * sympy.pi / 2 + sympy.sqrt(
        x1
    )


def test_a_run_resumes_only_from_trials_with_the_same_options(tmp_path, capsys, monkeypatch):
    suite, out = tmp_path / "suite.jsonl", tmp_path / "out" / "results.jsonl"
    variables = [{"name": name, "low": 1, "high": 2} for name in "ab"]
    problems = [{"name": f, "formula": f, "variables": variables} for f in ("a/b", "a*b**2")]
    suite.write_text("".join(json.dumps(problem) + "\n" for problem in problems))
    ran, run_trial = [], trials.run_trial
    monkeypatch.setattr(trials, "run_trial", lambda p, t: ran.append(p.name) or run_trial(p, t))

    for options in (["--only", "a/b"], [], ["--only", "a/b", "--distractors", "2"]):
        command.main(["--suite", str(suite), "--out", str(out), *options])
    assert ran == ["a/b", "a*b**2", "a/b"]
    assert [json.loads(line)["answer"] for line in out.read_text().splitlines()] == ran
    assert "recovered 2/2" in capsys.readouterr().out


def test_processes_and_parts_cover_a_suite_once(tmp_path):
    outs = [tmp_path / f"{first}.jsonl" for first in "01"]
    for out, processes in zip(outs, "12", strict=True):
        options = ["--first", out.stem, "--every", "2", "--processes", processes, "--out", str(out)]
        command.main(["--suite", "strogatz", "--max-time", "0.05", *options])
    done = [json.loads(line)["trial"]["name"] for o in outs for line in o.read_text().splitlines()]
    assert sorted(done) == sorted(problem.name for problem in read_suite("strogatz"))


def test_every_generated_problem_gives_rows():
    rng = np.random.default_rng(0)
    for problem in generated_suite():
        assert np.ptp(pose(problem, 0, rng).draw(40, rng)[1]) > 0, problem.name


def test_the_ablation_counts_what_is_recovered_in_time():
    seconds = {
        "full": [0.5, 2, 9],
        "plain": [2, 9, None],
        "chain": [2, 2, 9],
        "decoder": [9, None, 9],
    }
    outcomes = [
        Outcome(suite, method, length, time or 10, time is not None)
        for suite in ("feynman", "laws-test", "generated")
        for method, times in seconds.items()
        for length, time in enumerate(times)
    ]
    _, within_1, within_3, at_end = (list(c.cells) for c in tabulate(outcomes, 10).columns)
    assert [within_1[0], within_3[0], at_end[0]] == ["0.0", "66.7", "100.0"]
    assert at_end[1:4] == ["+33.3 (100.0 - 66.7)", "1.00x (100 / 100)", "+33.3 (100.0 - 66.7)"]


def test_the_ablation_prints_its_table_and_draws_its_plot(tmp_path, capsys):
    command.main(["--ablation", str(tmp_path / "plot.svg"), "--every", "60", "--max-time", "0.05"])
    assert "full over plain" in capsys.readouterr().out
    assert "Seconds to the answer" in (tmp_path / "plot.svg").read_text()
