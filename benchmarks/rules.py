"""What rules do for a family of rate laws: true ones, learned ones, and wrong ones.

python benchmarks/rules.py
"""

import statistics
import time

import numpy as np
import sympy

from editsr_jax import EditSRRegressor, learn_rules
from editsr_jax.evaluation.problems import column_symbols, compute, parse_formula
from editsr_jax.evaluation.scoring import is_recovered

NUM_LAWS, NUM_ACCEPTED, NUM_ROWS, MAX_EVALS = 12, 20, 100, 3000
NOISES = (0.0, 0.03)
# x0 is a temperature, and the others are concentrations.
SATURATIONS = ("x2/(1 + {k}*x2)", "x2/(1 + {k}*x2)**2", "1/(1 + {k}*x2/x1)", "1/(1 + {k}*x1 + x2)")
TRUE_RULES = ["require exp div x0", "forbid (add|div|pow|sqrt)* x0"]
TRUE_RULES += ["forbid $* (log|sin|cos|tan|tanh|asin) $*", "forbid $* exp $* (x1|x2)"]
WRONG_RULES = ["avoid $* exp $*", "prefer $* sin $*"]


def random_law(rng: np.random.Generator) -> str:
    saturation = str(rng.choice(SATURATIONS)).format(k=round(rng.uniform(0.3, 3), 2))
    return f"x1**{rng.integers(1, 3)}*exp(-{rng.uniform(900, 2500):.1f}/x0)*{saturation}"


def trial(text: str, noise: float, rules: list[str]) -> tuple[bool, float]:
    law = parse_formula(text, {str(x): x for x in column_symbols(3)})
    rng = np.random.default_rng(0)
    X, clean = rng.uniform((300, 0.2, 0.2), (400, 4, 4), (2, NUM_ROWS, 3))
    y = compute(law, X) * (1 + noise * rng.standard_normal(NUM_ROWS))
    began = time.perf_counter()
    answer: sympy.Expr = EditSRRegressor(max_evals=MAX_EVALS, rules=rules).fit(X, y).sympy()
    seconds = time.perf_counter() - began
    return is_recovered(answer, law, clean, compute(law, clean)), seconds


def main() -> None:
    rng = np.random.default_rng(0)
    accepted, laws = ([random_law(rng) for _ in range(n)] for n in (NUM_ACCEPTED, NUM_LAWS))
    learned = learn_rules(accepted)
    print(*learned, sep="\n")
    kinds = {"none": [], "true": TRUE_RULES, "learned": learned, "wrong": WRONG_RULES}
    for noise in NOISES:
        for name, rules in kinds.items():
            found, seconds = zip(*(trial(law, noise, rules) for law in laws), strict=True)
            median = statistics.median(seconds)
            print(f"noise {noise:<4} {name:<8} {sum(found)}/{NUM_LAWS}, median {median:.2f} s")


if __name__ == "__main__":
    main()
