"""Soft formula rules, learned from made-up labs whose tastes are known."""

import numpy as np
import pytest

from editsr_jax.rules.automaton import compile_pattern
from editsr_jax.rules.preferences import learn_preferences

OPERATORS = ["+", "*", "/", "exp", "log", "sin"]


def formulas(count, seed, is_wanted=lambda formula: True):
    rng, found = np.random.default_rng(seed), []
    while len(found) < count:
        formula = [
            [*map(str, rng.choice(OPERATORS, rng.integers(1, 4))), str(rng.choice([*"TtxP"]))]
            for _ in range(rng.integers(1, 4))
        ]
        found += [formula] * is_wanted(formula)
    return found


def score(patterns, examples):
    weighted = [(compile_pattern(text), weight) for text, weight in patterns]
    return np.array([sum(w * any(map(a.accepts, e)) for a, w in weighted) for e in examples])


def has_t_in_exp(formula):
    return any("exp" in path and path[-1] == "T" for path in formula)


def test_a_taste_that_no_rule_names_is_found():
    learned = learn_preferences([], formulas(30, 0, has_t_in_exp), formulas(300, 1))
    assert learned[0][0] == "$* exp $* T $*" and learned[0][1] > 2 and len(learned) <= 3
    fresh = formulas(200, 2)
    scores, truth = score(learned, fresh), np.array([*map(has_t_in_exp, fresh)])
    assert scores[truth].min() > scores[~truth].max()


def test_weights_follow_the_examples_or_else_stay():
    accepted = formulas(30, 0, lambda formula: not any("sin" in path for path in formula))
    given = [("$* sin $*", 1.0), ("$* tanh $*", -1.5)]
    learned = dict(learn_preferences(given, accepted, formulas(300, 1)))
    assert learned["$* sin $*"] < -1
    assert learned["$* tanh $*"] == pytest.approx(-1.5)


@pytest.mark.parametrize("seed", range(3))
def test_a_lab_with_no_taste_gets_no_rules(seed):
    assert learn_preferences([], formulas(30, 10 + seed), [[], *formulas(300, 1)]) == []


def test_both_kinds_of_example_are_needed():
    with pytest.raises(ValueError, match="accepted formulas"):
        learn_preferences([], [], formulas(3, 0))
