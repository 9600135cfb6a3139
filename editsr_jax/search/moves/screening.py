"""First-order screening: which small term, put where, would explain most of the residual?

A node's adjoint times a term is the change that adding the term there would make. What the
existing constants could do anyway is projected out. Thousands of terms at a site then cost
one matrix product.
"""

import random
from typing import NamedTuple

import numpy as np
from jaxtyping import Array

from editsr_jax.fitting.fitter import Linearization
from editsr_jax.search.moves.dictionary import Dictionary
from editsr_jax.trees.node import Node, Path, call, power, walk
from editsr_jax.trees.operators import FUNCTIONS, OPERATORS, POWERS, Op

_SITES_PER_VISIT = 5
_TERMS_PER_SITE = 4


class Site(NamedTuple):
    """A subtree of the formula being edited, with its behaviour on the screened rows."""

    path: Path
    node: Node
    parent: Node | None
    value: np.ndarray
    adjoint: np.ndarray


class Addition(NamedTuple):
    """The change `node += coefficient * term * node**order`.

    Order 0 adds the term, and order 1 multiplies by one plus it. Orders 2 and -1 add it to
    the node's reciprocal and to its square.
    """

    gain: float  # The predicted fall in log loss, discounted for the size of the term.
    site: Site
    order: int
    term: Node
    values: np.ndarray  # Of the term.
    coefficient: float


def _by_row(blocks: Array, num_rows: int) -> np.ndarray:
    return np.concatenate(np.asarray(blocks), axis=-1)[:, :num_rows]


def list_sites(root: Node, linearization: Linearization, num_rows: int) -> list[Site]:
    value, adjoint = (
        _by_row(linearization.value, num_rows),
        _by_row(linearization.adjoint, num_rows),
    )
    sites: list[Site] = []
    nodes, index = {}, 0
    for path, node in walk(root):
        nodes[path] = node
        parent = nodes[path[:-1]] if path else None
        sites.append(Site(path, node, parent, value[index], adjoint[index]))
        index += max(len(node.children) - 1, 1)
    return sites


def _orders(site: Site) -> list[tuple[int, float]]:
    """The orders that differ at this site from those at its parent, and how often to try them."""
    parent = site.parent.op if site.parent else None
    if parent == Op.MUL:
        return [(0, 0.7), (2, 0.2)] if site.node.op not in (Op.LEAF, Op.ADD) else []
    if parent == Op.ADD:
        return [(1, 1.0)]
    if parent in POWERS:
        return [(0, 1.5)]
    return [(0, 1.5), (1, 1.5), (2, 0.3), (-1, 0.3)]


def _echoes(sites: list[Site]) -> list[tuple[Node, np.ndarray]]:
    """Terms made from the formula's own parts, because laws repeat themselves."""
    echoes = []
    for site in sites[1:]:
        if site.node.op != Op.MUL or (site.parent and site.parent.op != Op.ADD):
            echoes += [(power(site.node, q), site.value**q) for q in (1.0, 2.0, -1.0, 0.5)]
        if site.parent and site.parent.op in FUNCTIONS:
            for op in (Op.SIN, Op.COS, Op.EXP):
                echoes.append((call(op, site.node), OPERATORS[op].apply(np, site.value, None)))
    return [(node, values) for node, values in echoes if np.abs(values).max() < 1e100]


def screen(
    sites: list[Site],
    linearization: Linearization,
    dictionary: Dictionary,
    weight: np.ndarray,
    rng: random.Random,
) -> list[Addition]:
    """The best few additions at a random few sites, best first."""
    columns = _by_row(linearization.columns, len(weight))
    tangents = columns[: int(linearization.num_constants)]
    tangents = tangents / (np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-300)
    strengths, directions = np.linalg.eigh(tangents @ tangents.T)
    is_real = strengths > 1e-11
    basis = (directions[:, is_real] / np.sqrt(strengths[is_real])).T @ tangents
    residual = columns[-1] - (basis @ columns[-1]) @ basis
    loss = residual @ residual + 1e-300

    options = [(site, order, odds) for site in sites for order, odds in _orders(site)]
    options.sort(key=lambda option: rng.expovariate(option[2]))
    options = options[:_SITES_PER_VISIT]
    reach = np.array([site.adjoint * site.value**order * weight for site, order, _ in options])
    reach = np.where(np.abs(reach) < 1e100, reach, 0)
    probes = (reach[:, None] * np.vstack([residual, basis])).reshape(-1, len(weight))

    echoes = _echoes(sites)
    echo_values = np.array([values for _, values in echoes]).reshape(-1, len(weight))
    overlap = np.hstack([probes @ dictionary.values.T, probes @ echo_values.T])
    overlap = overlap.reshape(len(options), len(basis) + 1, -1)
    length = np.hstack([reach**2 @ dictionary.squares.T, reach**2 @ (echo_values**2).T])
    known = np.einsum("skt,skt->st", overlap[:, 1:], overlap[:, 1:])
    novelty = np.maximum(length - known, 0) + 1e-10 * length + 1e-300
    gain = np.nan_to_num(overlap[:, 0] ** 2 / novelty / loss).clip(0, 1 - 1e-9)
    sizes = np.append(dictionary.sizes, np.full(len(echoes), 4))
    # Size matters in proportion to what is at stake: among weak terms, only a little.
    score = -np.log1p(-gain) * (1 - rng.uniform(0.005, 0.04) * sizes)

    additions = []
    best = np.argpartition(-score, _TERMS_PER_SITE, axis=1)[:, :_TERMS_PER_SITE]
    for row, (site, order, _) in enumerate(options):
        for index in best[row].tolist():
            coefficient = overlap[row, 0, index] / novelty[row, index]
            if index < len(dictionary.values):
                norm = dictionary.norms[index]
                term, values = dictionary.term(index), dictionary.values[index] * norm
                coefficient /= norm
            else:
                term, values = echoes[index - len(dictionary.values)]
            additions.append(Addition(score[row, index], site, order, term, values, coefficient))
    return sorted(additions, key=lambda addition: -addition.gain)
