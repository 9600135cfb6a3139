"""How fast one core makes training examples, and how often the prior draws a benchmark's law.

python benchmarks/prior.py
"""

import random
import time
from collections import Counter

from threadpoolctl import threadpool_limits

from editsr_jax.evaluation.overlap import skeleton
from editsr_jax.evaluation.problems import law_as_node, read_suite
from editsr_jax.training.batches import draft_batches
from editsr_jax.training.prior import draw_sample

TIMED = 2048
DRAWN = 50_000


def main() -> None:
    with threadpool_limits(1):
        began = time.perf_counter()
        draft_batches([f"timed/{number}" for number in range(TIMED)], 16)
        print(f"{TIMED / (time.perf_counter() - began):,.0f} tables a second, with their features")
    rng = random.Random(0)
    drawn = Counter(skeleton(draw_sample(rng).law) for _ in range(DRAWN))
    print(f"{DRAWN:,} draws gave {len(drawn):,} different formulas")
    for suite in ("feynman", "nguyen", "strogatz", "laws-dev", "laws-test"):
        nodes = (law_as_node(p.formula, [v.name for v in p.variables]) for p in read_suite(suite))
        laws = [node and skeleton(node) for node in nodes]
        share = sum(drawn[law] for law in set(laws) if law) / DRAWN
        met = sum(law in drawn for law in laws)
        print(f"{suite}: {share:.1%} of draws are one of its laws; {met} of {len(laws)} were drawn")


if __name__ == "__main__":
    main()
