"""A suite of problems from the training prior. No step of training draws these."""

import random

import numpy as np

from editsr_jax.evaluation.problems import Problem, Variable
from editsr_jax.training.prior import draw_sample
from editsr_jax.trees.formula import Formula

_COUNT = 150


def _variable(name: str, values: np.ndarray) -> Variable:
    low, high = float(values.min()), float(values.max())
    is_skewed = low > 0 and np.median(values) < low + (high - low) / 3
    return Variable(name, low, high, "log" if is_skewed else "uniform")


def generated_problem(name: str) -> Problem:
    sample = draw_sample(random.Random(name), is_clean=True)
    count = sample.X.shape[1]
    names = [f"x{j}" for j in range(count)]
    law = Formula(sample.law, tuple(range(count)), (0.0,) * count, sample.signed).sympy(names)
    return Problem(name, str(law), list(map(_variable, names, sample.X.T)))


def generated_suite() -> list[Problem]:
    return [generated_problem(f"generated-{number}") for number in range(_COUNT)]
