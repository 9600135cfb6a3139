"""Rules about formulas: their paths, the networks' masks, whole searches, and learning."""

import re

import jax
import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from searching import fit, noise, uniform
from strategies import formulas, pack_one

from editsr_jax import learn_rules
from editsr_jax.app.cli import main
from editsr_jax.app.formula_rules import make_rulebook, read_rules
from editsr_jax.fitting.rows import to_rows
from editsr_jax.networks.features import describe, stack_features
from editsr_jax.search.engine import load_engine
from editsr_jax.search.knowledge.mask_tables import masks_for
from editsr_jax.search.knowledge.masks import breaches, no_masks, state_at
from editsr_jax.search.knowledge.paths import paths_of, printed_paths
from editsr_jax.search.programs import Branches
from editsr_jax.search.sizes import CHAIN_BATCH, CHAIN_BRANCHES, DRAFT_BATCH
from editsr_jax.trees.node import as_binary, call, leaf, mul, walk
from editsr_jax.trees.operators import Op
from editsr_jax.trees.packing import pack, unpack
from editsr_jax.trees.padded import NUM_SLOTS

NAMES = ["A", "T", "flow rate"]
X = pd.DataFrame(uniform(120, 3), columns=NAMES)
Y = X.A * np.exp(-2 / X["T"]) + np.sin(np.cos(X["flow rate"]))
A, T = sympy.symbols("A T")
PATTERNS = [
    "$* (sin|cos) $* (sin|cos) $*",
    "$* exp $* T",
    "add $* div A",
    "$* (log|tanh|sin) $*",
    '$* "flow rate"',
    "$ $ $ $+",
    "$* sqrt add $*",
]


def rulebook(lines):
    return make_rulebook(read_rules(lines, NAMES), NAMES, None, ())


def forbidding(patterns):
    book = rulebook([f"forbid {pattern}" for pattern in patterns])
    return book, jax.device_put(masks_for(book.forbidding, NAMES))


def matches(pattern, formula):
    """By Python's own regular expressions."""
    words = re.sub(r'"[^"]+"|\w+', lambda word: f"(?:{word[0].strip(chr(34))};)", pattern)
    regex = re.sub(r"(?<!flow) ", "", words).replace("$", "(?:[^;]+;)")
    return any(re.fullmatch(regex, ";".join(path) + ";") for path in printed_paths(formula))


def test_paths_are_those_of_the_printed_formula():
    formula = A * (1 - sympy.exp(-A / T**2)) + 3 / sympy.sqrt(1 + T) + abs(T) ** A
    assert {" ".join(path) for path in printed_paths(formula)} == {
        "add A",
        "add exp A",
        "add exp div pow T",
        "add div sqrt add T",
        "add pow abs T",
        "add pow A",
    }


_breaches, _state_at = jax.jit(breaches), jax.jit(state_at)


@given(formulas(), st.lists(st.sampled_from(PATTERNS), min_size=1, max_size=2))
def test_the_masks_agree_with_the_rules_at_every_node(node, patterns):
    book, masks = forbidding(patterns)
    tree, nodes = pack_one(node), list(walk(as_binary(node)))
    breached = np.asarray(_breaches(masks, tree))
    leaves = [k for k, (_, part) in enumerate(nodes) if not part.children]
    by_leaf = [breached[k, _state_at(masks, np.int32(0), tree.op, k)] for k in leaves]
    assert breached[0, 0] == any(by_leaf) == book.judge(paths_of(node, NAMES)).is_forbidden


@pytest.mark.usefixtures("float64")
def test_masked_networks_write_nothing_that_is_forbidden():
    engine, (book, masks) = load_engine(), forbidding(PATTERNS[1:2] + PATTERNS[3:5])
    values, y = X.to_numpy(), Y.to_numpy()
    encoding = engine.encode(engine.params, stack_features([describe(values, y)]))
    count, rows = CHAIN_BATCH * CHAIN_BRANCHES, to_rows(values, y, np.ones(len(y)))
    branches = Branches(np.ones(count), *np.zeros((2, count, NUM_SLOTS)))
    parents = pack([mul(leaf(1.0, [1, 1]), call(Op.COS, leaf(0.1, [0, 1])))] * CHAIN_BATCH)

    def shares_forbidden(masks):
        common = engine.params, encoding, np.uint32(0), masks
        edits = jax.tree.map(lambda x: x[0], engine.chain(*common, branches, parents, rows).trees)
        return [
            np.mean(
                [
                    book.judge(paths_of(unpack(*t), NAMES)).is_forbidden
                    for t in zip(*trees, strict=True)
                ]
            )
            for trees in jax.device_get([engine.draft(*common, np.ones(DRAFT_BATCH)), edits])
        ]

    assert min(shares_forbidden(no_masks())) > 0.3
    assert shares_forbidden(masks) == [0, 0]


@settings(max_examples=12)
@given(st.permutations(PATTERNS), st.sampled_from(["$* log $* T", "$* sqrt $*", "$* cos A"]))
def test_hard_rules_hold_for_the_whole_front_as_printed(patterns, wanted):
    forbidden = [pattern for pattern in patterns if "log" not in pattern][:2]
    rules = [f"require {wanted}", *(f"forbid {pattern}" for pattern in forbidden)]
    model = fit(X, Y + 0.01 * noise(len(Y)), rules=rules, max_evals=1200)
    for formula in map(model.sympy, model.equations_.index):
        assert matches(wanted, formula) and not any(matches(p, formula) for p in forbidden)


def test_a_requirement_is_met_even_if_it_explains_nothing():
    model = fit(X, X["T"] ** 2, rules=["require cos A", "forbid add $*"], max_evals=1)
    assert matches("cos A", model.sympy())


def test_new_rules_compile_nothing():
    fit(X, Y, rules="forbid $* tan $*", max_evals=2500)
    events = []
    listener = lambda name, *_, **__: events.append(name)  # noqa: E731
    jax.monitoring.register_event_duration_secs_listener(listener)
    try:
        fit(X, Y, rules="forbid $* exp $* exp $*\nforbid $* log T", max_evals=2500)
        assert not events
        jax.jit(lambda x: x + 1)(1)
        assert events
    finally:
        jax.monitoring.unregister_event_duration_listener(listener)


def test_a_soft_rule_settles_a_close_race_and_loses_to_clear_data():
    narrow = pd.DataFrame({"T": np.linspace(300, 330, 40)})
    y = np.exp(-1500 / narrow["T"])
    noisy, pattern = y * (1 + 0.05 * noise(40)), "exp div T"
    assert matches(
        pattern, fit(narrow, noisy, rules=f"prefer 10 {pattern}", max_evals=3000).sympy()
    )
    assert not fit(narrow, noisy, rules="avoid 10 $* exp $*", max_evals=3000).sympy().has(sympy.exp)
    wrong = [("avoid", 20, "$* exp $*"), ("prefer", 20, "$* sin $*")]
    assert fit(narrow, y, rules=wrong).sympy() == sympy.exp(-1500.0 / T)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("forbid $*", "no formula can satisfy"),
        ("require $* exp $* T\nforbid $* exp $*", r"no formula can satisfy \$\* exp"),
        ("require T exp", "no formula can satisfy"),
        ("# first\n\nforbid $* (sin $*", r"line 3.*position 11: this \( is never closed"),
        ("forbid $* Temp", "'Temp' is neither an input column"),
        ("rules.txt", "give a file as a Path"),
        ("prefer 500 $* T", "at most 20"),
        ("forbid 2 $* T", "only prefer and avoid"),
        (["prefer T"] * 201, "at most 200"),
    ],
)
def test_bad_rules_are_named(rules, message):
    with pytest.raises(ValueError, match=message):
        fit(X, Y, rules=rules)


def test_rules_that_clash_with_other_limits_are_refused():
    for limits in ({"unary_operators": ["sin"]}, {"required": ["A"]}):
        with pytest.raises(ValueError, match="no formula can satisfy"):
            fit(X, Y, rules=["require $* exp $*", "forbid $* A"], **limits)


def test_a_soft_rule_may_name_a_column_that_the_table_lacks():
    with pytest.warns(UserWarning, match="no column has such a name: P"):
        assert fit(X, X.A * X["T"], rules="prefer $* P").sympy() == A * T


def test_the_command_reads_rules_as_windows_saves_them(tmp_path, capsys):
    (table := tmp_path / "table.csv").write_text(X.assign(y=X.A * X["T"]).to_csv(index=False))
    (rules := tmp_path / "rules.txt").write_text("# no T\r\n Forbid: $* T \r\n", "utf-8-sig")
    assert main(["fit", str(table), "--target=y", f"--rules={rules}", "--max-evals=600"]) == 0
    last_line = capsys.readouterr().out.splitlines()[-1]
    assert "A" in last_line and "T" not in last_line


def test_learned_rules_favour_formulas_like_the_accepted_ones():
    accepted = [f"rate = {k}*A^{k % 3 + 1}*exp(-{k}e2/T)" for k in range(1, 16)]
    learned = learn_rules(accepted, ["forbid $* tan $*", "prefer $* log $*"])
    assert learned[0] == "forbid $* tan $*"
    book = rulebook(learned)
    like, *unlike = [A * sympy.exp(-7 / T), A * T**7, A * sympy.log(T), T * sympy.exp(-A)]
    assert all(
        book.judge(printed_paths(like)).nats < book.judge(printed_paths(f)).nats - 2 for f in unlike
    )
    with pytest.raises(ValueError, match="formula on line 2"):
        learn_rules(["A*T", "A*(T"])
