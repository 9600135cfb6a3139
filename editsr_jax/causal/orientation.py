"""Directions from what a linear Gaussian score cannot see: the noise's shape, and curvature."""

import numpy as np

from editsr_jax.causal.graphs import Edges, Mask, ancestors, compelled, places_in
from editsr_jax.causal.local_search import NOTABLE
from editsr_jax.causal.problem import penalty_for
from editsr_jax.causal.regression import Regress, Regression, Variables, cheapest, negentropy
from editsr_jax.ranks import ranks

_TREND = 3.5  # Standard errors of a rank correlation.


def _members(row: np.ndarray) -> Variables:
    return frozenset(np.flatnonzero(row).tolist())


def regressions(dag: Mask, regress: Regress) -> list[Regression]:
    return [regress(target, *[_members(parents)] * 3) for target, parents in enumerate(dag)]


def total_cost(dag: Mask, regress: Regress) -> float:
    return sum(fit.cost for fit in regressions(dag, regress))


def information(dag: Mask, regress: Regress) -> float:
    """The nats that the edges save. Unlike a cost, this compares across scales of the columns."""
    pairs = zip(regressions(dag, regress), regressions(np.zeros_like(dag), regress), strict=True)
    return sum(
        negentropy(fit.residual) - negentropy(alone.residual) - fit.gaussian_cost
        for fit, alone in pairs
    )


def refine(dag: Mask, regress: Regress, edges: Edges) -> Mask:
    """Choose each variable's parents anew, and turn edges round, while that lowers the cost."""
    dag, everyone = dag.copy(), _members(np.ones(len(dag)))
    known, forbidden = ([*map(_members, mask)] for mask in edges)
    fits: dict[int, Regression] = {}

    def fit(target: int, start: Variables, allowed: Variables) -> Regression:
        allowed = allowed - forbidden[target] - {target}
        return regress(target, known[target], start & allowed | known[target], allowed)

    def adopt(changes: dict[int, Regression]) -> None:
        fits.update(changes)
        for target, regression in changes.items():
            dag[target] = False
            dag[target, list(regression.parents)] = True

    def adopt_if_better(changes: dict[int, Regression]) -> bool:
        saved = sum(fits[target].cost - new.cost for target, new in changes.items())
        if saved > NOTABLE:
            adopt(changes)
        return saved > NOTABLE

    def reselected(target: int) -> dict[int, Regression]:
        allowed = everyone - _members(ancestors(dag)[:, target])
        return {target: fit(target, _members(dag[target]), allowed)}

    def turned(effect: int, cause: int) -> dict[int, Regression]:
        """The two may share out their parents afresh."""
        if not dag[effect, cause] or cause in known[effect] or effect in forbidden[cause]:
            return {}
        if np.any(dag[effect] & ancestors(dag)[:, cause]):
            return {}  # Another path would close a cycle.
        shared = (fits[effect].parents | fits[cause].parents) - {cause}
        return {
            cause: fit(cause, shared | {effect}, shared | {effect}),
            effect: fit(effect, fits[effect].parents, shared),
        }

    def pruned(target: int) -> Regression:
        """The search for parents takes short cuts; this fits each smaller set in full."""
        best = reselected(target)[target]
        for parent in sorted(best.parents - known[target]):
            if parent in best.parents:
                best = cheapest([best, regress(target, *[best.parents - {parent}] * 3)])
        return best

    def improves() -> bool:
        turns = [adopt_if_better(turned(*edge)) for edge in np.argwhere(dag).tolist()]
        return any(turns + [adopt_if_better(reselected(target)) for target in sorted(everyone)])

    for target in np.argsort(places_in(dag)).tolist():
        adopt(reselected(target))
    while improves():
        pass
    for target in sorted(everyone):  # The credit may decide a direction, but never a link.
        adopt({target: pruned(target)})
    return dag


def _grows_with(residual: np.ndarray, cause: np.ndarray) -> bool:
    trend = (ranks(np.abs(residual - np.median(residual))) - 0.5) @ (ranks(cause) - 0.5)
    return bool(abs(trend) * 12 / len(cause) ** 0.5 > _TREND)


def evident_edges(Z: np.ndarray, dag: Mask, settled: Mask, regress: Regress) -> Mask:
    """The edges that independences leave open, but that would cost more than a term to turn round.

    Both directions are fitted given the cause's parents, where linear Gaussian data fits alike.
    If the noise grows with the cause, it does not add to the effect, and neither fit is evidence.
    """

    def cost(first: int, second: int, given: Variables) -> float:
        both = given | {first}
        return regress(first, given, given, given).cost + regress(second, both, both, both).cost

    evident, fits, margin = np.zeros_like(dag), regressions(dag, regress), penalty_for(*Z.shape)
    for effect, cause in np.argwhere(dag & ~compelled(dag, settled)).tolist():
        given = _members(dag[cause])
        saved = cost(effect, cause, given) - cost(cause, effect, given)
        is_additive = not _grows_with(fits[effect].residual, Z[:, cause])
        evident[effect, cause] = is_additive and saved > margin
    return evident
