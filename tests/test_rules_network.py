"""The network against the rules themselves, and against the paper's dense recurrence."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.special import expit

from editsr_jax.rules.automaton import compile_pattern, number_words, symbol_of
from editsr_jax.rules.extraction import _SHAPES, _candidates_in
from editsr_jax.rules.factors import decompose
from editsr_jax.rules.logic import NATS_PER_VOTE, Rule, holds
from editsr_jax.rules.model import Design, Model
from editsr_jax.rules.patterns import quote

WORDS = ["a", "b", "c", "7", "!", "z"]
RULES = (
    Rule(0, "$* a &* $? b $*"),
    Rule(1, "(a | %)+ $* AND NOT $* c $*", 2.0),
    Rule(2, "$* c $ EOS | 7 !?"),
    Rule(1, "$* b $* AND $* % $*", -0.5),
    Rule(2, "$*", 0.25),
)


def examples_of(depth, count=150):
    rng = np.random.default_rng(depth)
    lengths = [rng.integers(7, size=rng.integers(1, depth + 1)) for _ in range(count)]
    return [[rng.choice(WORDS, n).tolist() for n in some] for some in lengths]


def with_random_parameters(design):
    rules = tuple(rule._replace(beta=0.3) for rule in RULES)
    model, rng = Model(rules, 3, design=design, features=tuple(WORDS)), np.random.default_rng(0)
    return replace(
        model,
        learned=jax.tree.map(lambda x: x + rng.normal(0, 0.5, x.shape).astype("f4"), model.zeros()),
    )


@pytest.mark.parametrize(("design", "depth"), [(Design(), 1), (Design(True, True), 3)])
def test_an_untrained_network_is_its_rules(design, depth):
    model = Model(RULES, 3, ((1, 0),), design)
    examples = [*examples_of(depth), [["z"] * 100 + ["a", "b"]]]
    fired = np.array([[holds(model.literals(rule), e) for rule in RULES] for e in examples])
    votes = [[1, 0, 0], [-2, 2, 0], [0, 0, 1], [0.5, -0.5, 0], [0, 0, 0.25]]
    assert fired.any(axis=0).all()
    np.testing.assert_array_equal(model.scores(examples), NATS_PER_VOTE * fired @ votes)


def test_the_factors_multiply_out_to_the_transition_tensor():
    automata = [compile_pattern(text) for text in ("$* a &* $? b $*", "(7 | %) c+ | !")]
    words = number_words(word for automaton in automata for word in automaton.words)
    factors = decompose(automata, words)
    eye = np.eye(len(factors.otherwise))
    W = eye[factors.otherwise]
    D1, D2 = eye[factors.source].T, (eye[factors.target] - W[factors.source]).T
    for word in [*WORDS, "8", "?"]:
        v = factors.slot_words[factors.slot, symbol_of(word, words)]
        first, second = (a.transitions[:, a.symbol(word)] for a in automata)
        np.testing.assert_array_equal(
            D1 @ np.diag(v) @ D2.T + W, eye[[*first, *second + len(first)]]
        )


def slow_states(model, direction, words):
    """One word at a time, with whole matrices."""
    factors = model.wiring.directions[direction == "backwards"]
    params, owner = model.params[direction], factors.state_owner
    h = start = factors.is_start * 1.0
    for word in words:
        x = model.params["feature_vectors"][1 + WORDS.index(word)]
        soft = 0.7 * expit(params["slot_vectors"] @ x - params["slot_thresholds"][:, 0])
        v = np.maximum(soft, factors.slot_words[:, symbol_of(word, model.named_words)])
        T = np.zeros((len(h), len(h)))
        T[factors.source, factors.target] = v[factors.slot]
        T /= np.maximum(T.sum(axis=1, keepdims=True), 1)
        T[range(len(h)), factors.otherwise] = 1 - T.sum(axis=1)
        from_state = (owner[:, None] == owner) @ (params["state_gates"][..., 0] * h[:, None])
        gates = expit(from_state + params["automaton_gate_vectors"][owner] @ x)
        skip, reset = (gates * params["automaton_gate_strengths"][owner, :, 0].clip(0, 1)).T
        h = skip * h + (1 - skip) * (((1 - reset) * h + reset * start) @ T)
    return h, np.bincount(owner, h * factors.is_accepting), start


def slow_scores(model, words):
    params, wiring = model.params, model.wiring
    said = params["feature_votes"][[1 + WORDS.index(word) for word in words]]
    scores, match = params["base_votes"][0] + said.sum(axis=0) / max(len(words), 1) ** 0.5, 0
    for place, word in enumerate(words):
        scores = scores + 0.8**place * params["feature_early_votes"][1 + WORDS.index(word)]
    for direction, read in ("forwards", words), ("backwards", words[::-1]):
        h, accepted, start = slow_states(model, direction, read)
        scores, match = (
            scores + (h - start) @ params[f"state_{direction}_votes"],
            match + accepted / 2,
        )
    truth = np.where(wiring.is_negated, 1 - match, match)
    rules = [max(sum(truth[wiring.rule == k] - 1) + 1, 0) for k in range(len(model.rules))]
    return scores + rules @ (wiring.votes + params["rule_votes"])


@pytest.fixture(scope="module")
def trained():
    return with_random_parameters(Design(True, True))


def test_packed_lanes_agree_with_a_plain_loop(trained):
    examples = examples_of(1, 60)
    expected = [slow_scores(trained, words) for (words,) in examples]
    np.testing.assert_allclose(trained.scores(examples), expected, atol=1e-4)


def test_adding_a_rule_adds_just_its_vote(trained):
    examples = examples_of(1, 60)
    added = trained.edited(added=[Rule(3, "$* z $*")], new_labels=1).scores(examples)
    np.testing.assert_allclose(added[:, :3], trained.scores(examples), atol=1e-4)
    np.testing.assert_allclose(added[:, 3], [NATS_PER_VOTE * ("z" in e[0]) for e in examples])


def test_removing_a_rule_is_the_same_as_silencing_it(trained):
    examples, params = examples_of(1, 60), jax.tree.map(np.copy, trained.params)
    params["rule_votes"][1] = -trained.wiring.votes[1]
    for name, factors in zip(("forwards", "backwards"), trained.wiring.directions, strict=True):
        params[f"state_{name}_votes"][np.isin(factors.state_owner, [1, 2])] = 0  # Its two parts.
    silenced = replace(trained, learned=params).scores(examples)
    np.testing.assert_allclose(trained.edited(removed=[1]).scores(examples), silenced, atol=1e-4)


def test_candidates_are_listed_just_where_they_match():
    sequences = [words for (words,) in examples_of(1, 40)]
    listed = [{*_candidates_in(words)} for words in sequences]
    for shape, *words in set().union(*listed):
        automaton = compile_pattern(_SHAPES[shape].format(*map(quote, words)))
        assert [*map(automaton.accepts, sequences)] == [(shape, *words) in some for some in listed]
