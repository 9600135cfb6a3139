"""The batch sizes and budgets that the compiled programs and their callers share."""

import numpy as np

from editsr_jax.fitting.least_squares import Budget

FIT_BATCH = 64
DRAFT_BATCH = 32
CHAIN_BATCH = 4
CHAIN_BRANCHES = 8
MAX_EDITS = 2

# A loss is a weighted mean squared error, relative to the target's own mean square.
EXACT_LOSS = 1e-23

QUICK_FIT = Budget(np.int32(14), np.float64(0.02))
FULL_FIT = Budget(np.int32(40), np.float64(1e-4))
