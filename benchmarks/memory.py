"""Peak memory over many fits in one process, each on a table of another shape.

python benchmarks/memory.py
"""

import resource

import numpy as np

from editsr_jax import EditSRRegressor

NUM_FITS = 200


def main() -> None:
    rng = np.random.default_rng(0)
    for count in range(1, NUM_FITS + 1):
        X = rng.uniform(1, 5, (rng.integers(20, 2000), rng.integers(2, 9)))
        y = X[:, 0] / (rng.random() + X[:, 1] ** 2) + rng.normal(0, 0.01 * (count % 2), len(X))
        EditSRRegressor(max_evals=1500).fit(X, y)
        if count % (NUM_FITS // 4) == 0:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # KiB on Linux.
            print(f"After {count} fits: {peak:.0f} MiB")


if __name__ == "__main__":
    main()
