"""`CausalDiscovery`, `editsr causes` and their manual, as a user meets them."""

import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import networkx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from editsr_jax import CausalDiscovery
from editsr_jax.app.cli import main
from editsr_jax.evaluation.causes.cases import compare, generate
from editsr_jax.evaluation.command import main as evaluate


def chain(noise="standard_normal", rows=1500, names="abc"):
    """a -> b -> c"""
    steps = getattr(np.random.default_rng(0), noise)(size=(rows, 3))
    return pd.DataFrame(steps.cumsum(axis=1), columns=list(names))


def links(table, **options):
    edges = CausalDiscovery(**options).fit(table).edges_
    return {
        f"{cause}>{effect}" if decided else "-".join(sorted([cause, effect]))
        for cause, effect, decided in edges.itertuples(index=False)
    }


@pytest.mark.parametrize(
    "name", ["equal-ER2-14", "scaled-ER2-14", "scaled-SF3-14", "uniform-ER2-14"]
)
def test_linear_graphs_are_found_as_far_as_the_data_shows_them(name):
    case = generate(name, seed=8)
    model = CausalDiscovery(equal_variance=case.equal_variance).fit(case.X)
    np.testing.assert_array_equal(model.adjacency_.T, case.truth)
    assert " linear function" in model.assumptions_


@pytest.mark.parametrize("method", ["local", "policy", "both"])
def test_every_method_finds_a_small_graph(method):
    case = generate("scaled-ER2-8", seed=7)
    model = clone(CausalDiscovery(method=method, rounds=10)).fit(case.X)
    np.testing.assert_array_equal(model.adjacency_.T, case.truth)


@pytest.mark.parametrize(("name", "rows"), [("scaled-ER3-12", 60), ("gp-ER2-5", 150)])
def test_units_do_not_change_even_a_doubtful_graph(name, rows):
    X = generate(name, seed=1).X[:rows]
    scales = np.resize([1e-150, -3.7, 1e150], X.shape[1])
    graphs = [CausalDiscovery().fit(table).adjacency_ for table in (X, (X + 5) * scales)]
    assert graphs[0].any()
    np.testing.assert_array_equal(*graphs)


@pytest.mark.parametrize(
    ("noise", "options", "expected"),
    [
        ("standard_normal", {}, {"a-b", "b-c"}),
        ("standard_normal", {"mechanisms": "nonlinear"}, {"a-b", "b-c"}),
        ("standard_normal", {"equal_variance": True}, {"a>b", "b>c"}),
        ("standard_normal", {"known": [("c", "b")]}, {"c>b", "b>a"}),
        ("standard_normal", {"forbidden": [("*", "a")]}, {"a>b", "b>c"}),
        ("standard_normal", {"forbidden": [("a", "b"), (1, 0)]}, {"a-c", "b-c"}),
        ("uniform", {"known": [("a", "c")]}, {"a>b", "b>c", "a>c"}),
        ("uniform", {}, {"a>b", "b>c"}),
        ("exponential", {}, {"a>b", "b>c"}),
    ],
)
def test_a_chain_is_directed_only_on_evidence(noise, options, expected):
    assert links(chain(noise, rows=800), **options) == expected


def test_rounded_values_are_no_evidence_of_direction():
    assert links(chain().round()) == {"a-b", "b-c"}


def test_noise_that_multiplies_adds_no_false_edge():
    model = CausalDiscovery().fit(np.exp(chain(rows=300) * [1, 0.7, 0.6]))
    assert model.adjacency_.tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert "normal scores" in model.assumptions_


def test_a_column_that_some_resamples_see_as_constant_does_no_harm():
    table = chain(rows=60).assign(rare=np.arange(60) == 7)
    graph = CausalDiscovery(bootstrap=5, mechanisms="nonlinear").fit(table).graph_.to_undirected()
    assert graph["a"]["b"]["confidence"] == graph["b"]["c"]["confidence"] == 1


def test_noise_that_grows_with_the_cause_is_no_evidence_of_direction():
    rng = np.random.default_rng(0)
    cause = rng.uniform(1, 5, 800)
    assert links(np.column_stack([cause, cause * rng.normal(1, 0.3, 800)])) == {"x0-x1"}


def test_links_without_any_correlation_are_found():
    a, b, *noise = np.random.default_rng(0).standard_normal((4, 300))
    table = pd.DataFrame({"p": a * b + noise[0] / 4, "s": a**2 + noise[1] / 4, "a": a, "b": b})
    assert links(table) == {"a>p", "b>p", "a>s"}


def test_a_wide_nonlinear_table_is_searched_without_the_gaussian_process():
    X = np.random.default_rng(0).standard_normal((400, 17))
    X[:, 0] = np.abs(X[:, 16]) + X[:, 0] / 4
    assert links(X, method="local") == {"x16>x0"}


def test_the_bootstrap_doubts_a_weak_edge():
    table = chain(rows=400)
    table["d"] = 0.13 * table.c + np.random.default_rng(1).standard_normal(400)
    edges = CausalDiscovery(bootstrap=20).fit(table).edges_
    is_weak = (edges.cause == "d") | (edges.effect == "d")
    assert list(edges.confidence[~is_weak]) == [1, 1] and 0 < edges.confidence[is_weak].item() < 1
    assert all(edges.direction_confidence <= edges.confidence)


def test_idle_columns_keep_their_place_in_the_adjacency():
    table = chain("uniform").assign(one=1.0, text="x", twin=lambda t: t.a)
    with pytest.warns(UserWarning, match="Left out"):
        model = CausalDiscovery().fit(table[["one", "c", "text", "a", "twin", "b"]])
    assert np.argwhere(model.adjacency_).tolist() == [[3, 5], [5, 1]]
    assert len(model.notes_) == 3 and [*model.graph_.edges] == [("a", "b"), ("b", "c")]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (chain(rows=15), {}, "at least 23 complete rows"),
        (chain().eval("d = a - 2 * c + 1"), {}, "'d' is an exact linear function of 'a', 'c',"),
        (chain().assign(b=1, c=2), {}, "two columns of numbers that vary"),
        (np.ones((30, 501)), {}, "at most 500 columns"),
        (chain().shift(), {}, "'a' contains NaN"),
        (chain(), {"known": [("a", "b"), ("b", "a")]}, "cycle through 'a', 'b'"),
        (chain(), {"known": [("a", "b")], "forbidden": [("a", "*")]}, "both known and forbidden"),
        (chain(), {"known": ("a", "b")}, r"a \(cause, effect\) pair"),
        (chain(), {"forbidden": [("a", "z")]}, "no column 'z'"),
        (chain(), {"bootstrap": -1}, "bootstrap must be"),
        (chain(), {"method": "corl"}, "method must be one of"),
        (chain(), {"equal_variance": True, "mechanisms": "nonlinear"}, "for linear mechanisms"),
    ],
)
def test_bad_input_says_what_to_change(table, options, message):
    with pytest.raises(ValueError, match=message):
        CausalDiscovery(**options).fit(table)


def test_the_command_writes_names_as_text(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = ["=1+1", "$x_{$", "<b>&"]
    chain(names=names).to_csv("table.csv", index=False)
    files = "--edges e.csv --picture p.svg --graphml g.graphml --json --bootstrap 2"
    assert main(["causes", "table.csv", *files.split()]) == 0
    assert [edge["decided"] for edge in json.loads(capsys.readouterr().out)["edges"]] == [False] * 2
    assert {*pd.read_csv("e.csv")[["cause", "effect"]].stack()} == {"'=1+1", *names[1:]}
    assert {*names} < {element.text for element in ElementTree.parse("p.svg").iter()}
    assert {*networkx.read_graphml("g.graphml").successors(names[1])} == {names[0], names[2]}


def test_a_graph_without_edges_is_shown(tmp_path):
    model = CausalDiscovery().fit(chain().diff(axis=1).dropna(axis=1))
    model.draw(tmp_path / "graph.png")
    assert model.summary().startswith("No link found: b, c.") and model.edges_.empty
    assert (tmp_path / "graph.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--edges table.csv", "would be overwritten"),
        ("--picture graph.bmp", "end its name with"),
        ("--max-time 3", "add --laws"),
        ("--ignore a --ignore b", "two columns"),
        ("--method policy --policy table.csv", "not a whole file of weights"),
    ],
)
def test_the_command_refuses_in_one_line(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    chain().to_csv("table.csv", index=False)
    assert main(["causes", "table.csv", *options.split()]) == 1
    assert message in (error := capsys.readouterr().err) and error.count("\n") == 1


def test_the_manual_runs_and_prints_what_it_says(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[1] / "docs" / "causes.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec(code := "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    for command in re.findall(r"^editsr (.*)$", page, re.MULTILINE):
        assert main(shlex.split(command)) == 0
    printed = capsys.readouterr().out
    promised = re.findall(r"print\(.*\)  # (.*)", code) + re.findall(
        r"^\w+ +-[>-] \w+$", page, re.M
    )
    assert promised and {*promised} <= {*printed.splitlines()}
    assert re.search(r"^power = [\d.]*\*?current\*voltage ", printed, re.MULTILINE)


def test_a_turned_a_missing_and_an_undecided_edge_each_cost_one():
    truth, found = np.zeros((2, 5, 5), bool)
    truth[[1, 2, 3, 4], [0, 1, 2, 3]] = found[[1, 1, 3, 2], [0, 2, 2, 3]] = True
    assert compare(found, truth) == {"SHD": 3, "TPR": 0.25, "correct": 1, "edges": 3}


def test_the_benchmark_resumes_from_its_file(tmp_path, capsys):
    command = ["causes", "--cases", "scaled-ER1-6", "--seeds", "0", "--out", f"{tmp_path}/r.jsonl"]
    evaluate(command)
    assert "SHD 0, TPR 1," in capsys.readouterr().out
    (tmp_path / "r.jsonl").write_text(
        (tmp_path / "r.jsonl").read_text().replace('"SHD":0', '"SHD":9')
    )
    evaluate(command)
    assert "SHD 9, TPR 1," in capsys.readouterr().out
