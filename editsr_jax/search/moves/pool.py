"""Thousands of random small formulas whose only constants are 1 and 2, in the user's own units.

Where a table has a column for every quantity, a law's parts are such formulas. They need no
fit, so all of them are evaluated at once, each from two that came before it.
"""

from typing import NamedTuple

import numpy as np

from editsr_jax.search.table import Table
from editsr_jax.trees.canonical import ALL_POSITIVE
from editsr_jax.trees.interpret import evaluate, interpret
from editsr_jax.trees.node import Node, add, call, leaf, mul, power, scaled, substituted, variable
from editsr_jax.trees.operators import FUNCTIONS, Op

_A, _B, _ONE = variable(0), variable(1), leaf(1.0)
# Each step, and its odds.
_UNARY = {
    add(_ONE, _A): 3.0,
    add(_ONE, scaled(_A, -1.0)): 3.0,
    call(Op.SIN, _A): 2.0,
    call(Op.COS, _A): 2.0,
    call(Op.EXP, _A): 1.0,
    call(Op.EXP, scaled(_A, -1.0)): 1.5,
    call(Op.EXP, scaled(power(_A, 2.0), -1.0)): 0.4,
    call(Op.LOG, _A): 1.5,
    call(Op.TAN, _A): 0.4,
    call(Op.TANH, _A): 0.4,
    call(Op.ATAN, _A): 0.3,
    power(_A, 2.0): 1.5,
    power(_A, 0.5): 1.0,
    power(_A, -1.0): 0.7,
    scaled(_A, 2.0): 0.7,
    scaled(_A, 0.5): 0.7,
}
_BINARY = {add(_A, _B): 3.0, add(_A, scaled(_B, -1.0)): 3.0, mul(_A, _B): 6.0}
_BINARY[mul(_A, power(_B, -1.0))] = 2.0
_STEPS = [*_UNARY, *_BINARY]
_STEP_ODDS = np.array([*_UNARY.values(), *_BINARY.values()])
_STEP_ODDS /= _STEP_ODDS.sum()

_ROUNDS = 4
_DRAWS = 1600
_LARGEST_ARGUMENT = 200
_FLATTENING = 0.7  # Drawn at their own odds, the operands would nearly always be the plainest.


class Pool(NamedTuple):
    """The atoms come first."""

    values: np.ndarray  # [formulas, rows]
    nats: np.ndarray  # How surprising each is.
    recipes: np.ndarray  # [formulas, 3]: a step and its two operands.
    atoms: list[Node]

    def formula(self, index: int) -> Node:
        if index < len(self.atoms):
            return self.atoms[index]
        step, a, b = self.recipes[index].tolist()
        return substituted(_STEPS[step], [self.formula(a), self.formula(b)])


def _apply(step: Node, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    if step.op in FUNCTIONS:
        a = np.where(np.abs(a) < _LARGEST_ARGUMENT, a, np.nan)
    return interpret(step, np, [a, b], float, ALL_POSITIVE)


def _grown(pool: Pool, rng: np.random.Generator) -> Pool:
    odds = np.exp(-_FLATTENING * pool.nats)
    steps = rng.choice(len(_STEPS), _DRAWS, p=_STEP_ODDS)
    a, b = rng.choice(len(odds), (2, _DRAWS), p=odds / odds.sum())
    b *= steps >= len(_UNARY)
    shape = len(_STEPS), len(odds), len(odds)
    steps, a, b = np.unravel_index(np.unique(np.ravel_multi_index((steps, a, b), shape)), shape)
    ends = np.searchsorted(steps, np.arange(1, len(_STEPS)))
    operands = zip(_STEPS, np.split(a, ends), np.split(b, ends), strict=True)
    new = [_apply(step, pool.values[i], pool.values[j]) for step, i, j in operands]
    nats = pool.nats[a] + pool.nats[b] * (steps >= len(_UNARY)) - np.log(_STEP_ODDS[steps])

    values = np.vstack([pool.values, *new])
    fingerprint = (values @ rng.random(values.shape[1])).astype(np.float32)
    is_kept = np.zeros(len(values), bool)
    is_kept[np.unique(fingerprint, return_index=True)[1]] = True
    is_kept &= np.isfinite(fingerprint) & (np.abs(values[:, 0] / values[:, -1] - 1) > 1e-9)
    is_kept[: len(odds)] = True
    recipes = np.vstack([pool.recipes, np.column_stack([steps, a, b])])
    return Pool(values[is_kept], np.append(pool.nats, nats)[is_kept], recipes[is_kept], pool.atoms)


def make_pool(atoms: list[Node], odds: np.ndarray, table: Table, rng: np.random.Generator) -> Pool:
    values = np.array([evaluate(atom, table.X, table.signed) for atom in atoms])
    pool = Pool(values, -np.log(odds / odds.sum()), np.zeros((len(atoms), 3), int), atoms)
    for _ in range(_ROUNDS):
        pool = _grown(pool, rng)
    return pool
