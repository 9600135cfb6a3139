"""The description length by which answers are compared, with every correction."""

from editsr_jax.search.objective import Candidate, Objective, description_length
from editsr_jax.search.residuals import Neighbours, is_tame, outlier_discount
from editsr_jax.search.sizes import EXACT_LOSS
from editsr_jax.search.table import Table

WILD_PENALTY = 30.0  # Nats. A real pole in the data earns far more than this.

_SPRAWL_PENALTY = 20.0


def sprawl(size: int, table: Table) -> float:
    """Nats against a formula that is longer than laws usually are, and rests on few rows."""
    num_rows, num_columns = table.X.shape
    return _SPRAWL_PENALTY / num_rows * max(size - 9 - 6 * num_columns, 0) ** 2


def full_length(
    candidate: Candidate, objective: Objective, table: Table, neighbours: Neighbours
) -> float:
    """The description length, corrected for outliers, poles between the rows, and sprawl."""
    nats = description_length(candidate, objective)
    if candidate.loss > EXACT_LOSS:
        nats -= outlier_discount(candidate.node, table, objective.weight)
        nats += 0 if is_tame(candidate.node, table, neighbours) else WILD_PENALTY
        nats += sprawl(candidate.size, table)
    return nats
