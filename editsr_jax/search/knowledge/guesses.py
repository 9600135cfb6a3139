"""The user's own formulas, fitted to the table from many starting values."""

import math
import random

from editsr_jax.search.engine import Engine
from editsr_jax.search.knowledge.records import Guess
from editsr_jax.search.objective import Candidate, Objective
from editsr_jax.search.refinement import NUDGE, fit, promising, settle, take, to_candidates
from editsr_jax.search.sizes import FULL_FIT, QUICK_FIT
from editsr_jax.search.table import Table
from editsr_jax.trees.canonical import canonical
from editsr_jax.trees.node import Node, add, leaf, num_padded_nodes, scaled, variable, with_children
from editsr_jax.trees.packing import pack
from editsr_jax.trees.padded import MAX_NODES
from editsr_jax.trees.parsing import NODES, parse

_READINGS = 12
_RESTARTS = 8
_KEPT = 6


def _filling(table: Table, rng: random.Random) -> Node:
    """A power product whose exponents are all free."""
    starts = (0, 0, 0, 1, -1)
    powers = [
        abs(rng.choice(starts)) if zero else rng.choice(starts) + NUDGE for zero in table.has_zero
    ]
    return leaf(1.0, powers[: table.X.shape[1]])


def _read(guess: Guess, table: Table, rng: random.Random, fills_holes: bool) -> Node | None:
    """The guess in the table's units, with random numbers for its unknowns."""

    def constant() -> Node:
        return leaf(rng.lognormvariate(0, 0.5))

    names = {f"x{column}": constant() for column in guess.columns}  # Some may never vary.
    for j, column in enumerate(table.columns):
        names[f"x{column}"] = add(variable(j, table.x_scale[j]), leaf(table.origin[j]))
    names |= {f"c{k}": constant() for k in range(guess.num_constants)}
    holes = range(guess.num_holes)
    names |= {f"h{k}": _filling(table, rng) if fills_holes else constant() for k in holes}
    node = parse(guess.text, NODES, names | {"pi": leaf(math.pi)})
    return canonical(scaled(node, 1 / table.y_scale), table.signed)


def _restarted(node: Node, share: float, rng: random.Random) -> Node:
    """In the table's units most coefficients are near 1, whatever they are in the user's."""
    if node.children:
        return with_children(node, [_restarted(child, share, rng) for child in node.children])
    if rng.random() >= share:
        return node
    sign = math.copysign(1, node.value) * rng.choice((1, 1, 1, -1))
    return leaf(sign * rng.lognormvariate(-0.3, 1), node.powers)


def _starts(guess: Guess, table: Table, rng: random.Random, fills_holes: bool) -> list[Node]:
    readings = filter(None, (_read(guess, table, rng, fills_holes) for _ in range(_READINGS)))
    shares = [min(1.5 * k / _RESTARTS, 1) for k in range(_RESTARTS)]
    return [_restarted(node, share, rng) for node in readings for share in shares]


def fit_guess(
    guess: Guess, engine: Engine, table: Table, objective: Objective, rng: random.Random
) -> list[Candidate]:
    """First the guess as given, with a constant in each hole; then other fits and fillings."""
    starts = _starts(guess, table, rng, fills_holes=False)
    if starts and min(map(num_padded_nodes, starts)) > MAX_NODES:
        raise ValueError(f"the guess {guess.as_typed!r} has over {MAX_NODES} nodes: shorten it")
    trees, loss = fit(engine, objective, pack(starts), QUICK_FIT)
    best = fit(engine, objective, take(trees, loss.argsort()[:_KEPT]), FULL_FIT)
    as_given = sorted(to_candidates(*best, table.signed), key=lambda candidate: candidate.loss)
    filled = pack(_starts(guess, table, rng, fills_holes=True) if guess.num_holes else [])
    filled = promising(engine, objective, filled, _KEPT, pressure=0.05)
    found = as_given + settle(engine, objective, table.signed, filled)
    if not found:
        raise ValueError(
            f"the guess {guess.as_typed!r} is undefined on some rows, whatever its constants:"
            " check its roots, logarithms and divisions"
        )
    return found
