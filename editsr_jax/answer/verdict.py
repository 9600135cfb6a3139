"""What to believe of the chosen formula, and of each of its constants."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, stdtrit

from editsr_jax.answer.choice import Part
from editsr_jax.answer.constants import in_user_units, uncertainty, without_outliers
from editsr_jax.answer.records import Constant, Equation, Verdict
from editsr_jax.search.objective import Candidate
from editsr_jax.search.residuals import find_neighbours, structure_score
from editsr_jax.search.table import Table
from editsr_jax.trees.node import columns_of
from editsr_jax.trees.places import printed_places, values_at

_STRUCTURE = 3.0  # Noise scores this high about once in 500 tables.
_UNLIKELY = 1e-3
_LEAST_R2 = 0.05
_CONFIRMING_ROWS = 3


def appraise(
    best: Candidate, equation: Equation, parts: Sequence[Part], has_sigma: bool
) -> tuple[Verdict, list[Constant]]:
    has_outliers = not all(part.objective.weight.all() for part in parts)
    parts = [Part(*without_outliers(*part)) for part in parts]
    nodes = [formula.node for formula in equation.formulas]
    shown, constants, errors, leverages, scores = printed_places(nodes), [], [], [], []
    for group, (node, part) in enumerate(zip(nodes, parts, strict=True)):
        data = in_user_units(*part)
        spread, residual = uncertainty(node, data), data.residual(node)
        errors.append(residual / part.objective.weight)
        leverages.append(spread.leverage)
        scores.append(structure_score(residual, find_neighbours(part.table)))
        share_at = dict(zip(spread.places, spread.relative_errors.tolist(), strict=True))
        quantile = float(stdtrit(max(len(residual) - len(share_at), 1), 0.975))
        for place, value in zip(shown, values_at(node, shown).tolist(), strict=True):
            error = abs(value) * share_at[place] if place in share_at else None
            constants.append(Constant(place, group, value, error, error and error * quantile))

    table, residual = _joined(parts), np.concatenate(errors)
    held_out = table.mean((residual / (1 - np.concatenate(leverages))) ** 2)
    r2 = table.r_squared(held_out)
    structure, spare_rows = sum(scores) / len(scores) ** 0.5, len(table.y) - best.num_constants
    chi2 = float(np.sum(table.weight * (residual * table.y_scale) ** 2))
    reduced_chi2 = chi2 / spare_rows if table.is_weighted and spare_rows > 0 else None
    evidence = held_out**0.5 * table.y_scale, r2, structure, reduced_chi2

    has_columns = bool(columns_of(nodes[0]))
    is_confirmed = spare_rows >= max(_CONFIRMING_ROWS, best.num_constants / len(parts))
    if best.is_surely_exact and (is_confirmed or not has_columns):
        return Verdict("fits to the noise" if has_outliers else "exact", *evidence), constants
    if not has_columns or not r2 > _LEAST_R2:
        return Verdict("nothing fits", *evidence), constants
    exceeds_sigma = has_sigma and chdtrc(spare_rows, chi2) < _UNLIKELY
    if structure > _STRUCTURE or exceeds_sigma or not is_confirmed:
        return Verdict("approximation only", *evidence), constants
    return Verdict("fits to the noise", *evidence), constants


def _joined(parts: Sequence[Part]) -> Table:
    tables = [part.table for part in parts]
    y, weight = (np.concatenate([getattr(t, name) for t in tables]) for name in ("y", "weight"))
    return tables[0]._replace(y=y, weight=weight)
