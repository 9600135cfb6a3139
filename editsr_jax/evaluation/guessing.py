"""Guesses for benchmarks: a law with some wrong subtrees."""

import random

import numpy as np

from editsr_jax.evaluation.problems import Task, law_as_node
from editsr_jax.search.knowledge.records import Guess
from editsr_jax.training.corruption import corrupt
from editsr_jax.trees.alignment import align
from editsr_jax.trees.canonical import canonical
from editsr_jax.trees.formula import Formula
from editsr_jax.trees.node import columns_of
from editsr_jax.trees.operators import per_column

_ATTEMPTS = 1000


def wrong_guess(task: Task, X: np.ndarray, num_errors: int, rng: random.Random) -> Guess:
    """It is defined on every row, and needs at least one edit."""
    count, signed = X.shape[1], per_column(X.min(axis=0) < 0, padding=False)
    names = [f"x{j}" for j in range(count)]
    if law := law_as_node(str(task.law), names):
        for _ in range(_ATTEMPTS):
            node = canonical(corrupt(rng, law, count, num_errors), signed)
            formula = node and Formula(node, tuple(range(count)), (0.0,) * count, signed)
            if formula and np.all(np.abs(formula.predict(X)) < 1e30) and align(formula.node, law):
                text = str(formula.sympy(names))
                return Guess(text, text, tuple(columns_of(formula.node)), 0, 0)
    raise ValueError(f"cannot make a wrong guess from {task.law}")
