"""How often the 95% intervals of whole fits cover the true constants.

python benchmarks/intervals.py
"""

import numpy as np

from editsr_jax import EditSRRegressor

TABLES = 300
ROWS = (30, 300, 3000)


def main() -> None:
    rng, covered = np.random.default_rng(0), dict[int, list[bool]]()
    for number in range(TABLES):
        x, a, k = rng.uniform(0.2, 4, ROWS[number % 3]), rng.uniform(1, 9), rng.uniform(0.3, 0.9)
        y = a * np.exp(-k * x)
        y += 0.02 * rng.standard_normal(len(x)) * (y if number % 2 else 1)
        model = EditSRRegressor(max_evals=300, guesses="a*exp(-k*x0)").fit(x[:, None], y)
        if "Constants of c1*exp(c2*x0)" in model.summary():
            intervals = zip(model.constants_.itertuples(), (a, -k), strict=True)
            # A constant that was wrongly made tidy has no interval, and counts as a miss.
            covered.setdefault(len(x), []).extend(c.low < true < c.high for c, true in intervals)
    for rows, hits in covered.items():
        print(f"{rows} rows: {np.mean(hits):.1%} of {len(hits)} intervals")


if __name__ == "__main__":
    main()
