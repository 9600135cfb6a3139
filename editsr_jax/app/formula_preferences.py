"""Soft rules, learned from the formulas that a lab has accepted."""

import math
import random
import re
from collections.abc import Sequence
from os import PathLike

from editsr_jax.app.formula_rules import Rules, as_line, numbered_lines, read_rules
from editsr_jax.rules.preferences import learn_preferences
from editsr_jax.search.knowledge.paths import Words, paths_of
from editsr_jax.training.prior import draw_sample
from editsr_jax.trees.canonical import canonical
from editsr_jax.trees.node import leaf, variable
from editsr_jax.trees.operators import MAX_VARIABLES
from editsr_jax.trees.parsing import NODES, TYPOGRAPHY, parse

MAX_FORMULAS = 10_000

_NUM_BACKGROUND = 400
_LEAST_NATS = 0.1
_NAME = re.compile(r"`([^`]+)`|(?<![\w.])(?!pi\b)([^\W\d]\w*)\b(?!\s*\()")


def _paths(text: str) -> list[Words]:
    """Every name but `pi` counts as a column."""
    names: dict[str, int] = {}
    right_side = text.rpartition("=")[2].translate(TYPOGRAPHY)
    renamed = _NAME.sub(lambda m: f"x{names.setdefault(m[1] or m[2], len(names))}", right_side)
    if len(names) > MAX_VARIABLES:
        raise ValueError(f"it may have at most {MAX_VARIABLES} names: write constants as numbers")
    columns = {f"x{j}": variable(j) for j in names.values()}
    if not (node := canonical(parse(renamed, NODES, {"pi": leaf(math.pi), **columns}))):
        raise ValueError("it is undefined")
    return list(paths_of(node, list(names)))


def _background(accepted: list[list[Words]], rng: random.Random) -> list[Words]:
    """A formula such as the search expects anyway, over the names of an accepted one."""
    names = [path[-1] for path in rng.choice(accepted)] or ["x"]
    return list(paths_of(draw_sample(rng).law, rng.choices(names, k=MAX_VARIABLES)))


def learn_rules(
    formulas: str | PathLike | Sequence[str], rules: Rules | None = None, random_state: int = 0
) -> list[str]:
    """Lines for `rules=`: the hard `rules` as they are, the soft ones reweighted, and new ones."""
    accepted = []
    for number, line in numbered_lines(formulas, MAX_FORMULAS, "formulas"):
        try:
            accepted.append(_paths(line))
        except ValueError as error:
            raise ValueError(f"formula on line {number}, {line[:60]!r}: {error}") from error
    if not accepted:
        raise ValueError("give at least one accepted formula")
    given, rng = read_rules(rules, None), random.Random(random_state)
    background = [_background(accepted, rng) for _ in range(_NUM_BACKGROUND)]
    soft = [(rule.text, rule.nats) for rule in given if rule.kind == "prefer"]
    learned = learn_preferences(soft, accepted, background, seed=random_state)
    hard = [f"{rule.kind} {rule.text}" for rule in given if rule.kind != "prefer"]
    return hard + [as_line(text, nats) for text, nats in learned if abs(nats) >= _LEAST_NATS]
