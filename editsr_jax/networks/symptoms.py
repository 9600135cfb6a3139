"""What the Tagger sees of a fitted formula: how each node behaves, and what it lacks.

A node's adjoint times a term is the change that adding the term there would make. A symptom is
how much of the residual that change explains, beyond what the formula's constants already can.
This is screening with a few fixed terms, compiled, so that it runs inside the chain.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from editsr_jax.fitting.fitter import LINEARIZED_BLOCKS, Linearization, linearize_tree
from editsr_jax.fitting.rows import Rows
from editsr_jax.trees.operators import MAX_VARIABLES, Op, is_simple
from editsr_jax.trees.padded import AnyArray, Tree

NODE_FEATURES = 31
CELL_FEATURES = 34

_TANGENTS = 14  # Constants past these are taken as fixed.
_TINY = 1e-100


class Symptoms(NamedTuple):
    nodes: Float[AnyArray, "*batch nodes node_features"]
    cells: Float[AnyArray, "*batch nodes columns cell_features"]


def _by_row(blocks: Array) -> Array:
    return jnp.concatenate(list(blocks[:LINEARIZED_BLOCKS]), axis=-1)


def _tame(values: Array) -> Array:
    return jnp.where(jnp.abs(values) < 1 / _TINY**0.5, values, 0.0)


def _directions(tangents: Array, residual: Array) -> Float[Array, "1+tangents rows"]:
    """The residual and then the tangents, made orthonormal by Gram-Schmidt, the residual last."""
    vectors = jnp.vstack([residual, tangents])
    vectors /= jnp.linalg.norm(vectors, axis=1, keepdims=True) + _TINY

    def remove(k: Array, vectors: Array) -> Array:
        norm = jnp.linalg.norm(vectors[k])
        unit = jnp.where(norm > 1e-7, vectors[k] / norm, 0.0)
        return (vectors - (vectors @ unit)[:, None] * unit[None]).at[k].set(unit)

    vectors = lax.fori_loop(1, len(vectors), remove, vectors)
    return vectors.at[0].divide(jnp.linalg.norm(vectors[0]) + _TINY)


def _evidence(overlap: Array, length: Array, error: Array) -> Array:
    """From a change's overlap with each direction: what it gains, and at what coefficient."""
    novelty = jnp.maximum(length - jnp.sum(overlap[1:] ** 2, axis=0), 0) + 1e-13 * length + _TINY
    correlation = (overlap[0] * lax.rsqrt(novelty)).clip(-1, 1)
    unexplained = jnp.float32(1 + 1e-6 - correlation**2)
    coefficient = jnp.float32(error * overlap[0] / novelty)
    parts = [2 * jnp.float32(correlation), -jnp.log(unexplained) / 3, jnp.tanh(coefficient) * 2]
    return jnp.stack(parts, axis=-1)


def _diagnose_one(tree: Tree, linearization: Linearization, rows: Rows) -> Symptoms:
    weight = _by_row(rows.weight)
    value, adjoint, columns = (_tame(_by_row(blocks)) for blocks in linearization[:3])
    share = ((weight > 0) / jnp.sum(weight > 0))[None]
    directions, error = _directions(columns[:_TANGENTS], columns[-1]), jnp.linalg.norm(columns[-1])

    def mean(values: Array) -> Array:
        return jnp.sum(values * share, axis=-1, keepdims=True)

    size = jnp.sqrt(mean(value**2)) + _TINY
    unit, log_x = value / size, _by_row(rows.logs).clip(-12, 12)
    log_unit = jnp.log(jnp.float32(jnp.abs(unit)) + 1e-6)
    is_negative = (_by_row(rows.negative)[None] >> jnp.arange(MAX_VARIABLES)[:, None]) & 1
    x = jnp.exp(log_x) * (1 - 2 * is_negative)

    # Adding a function of a column to a node, and multiplying the node by one plus it.
    reach = adjoint * size * weight[None]
    reaches = jnp.stack([reach, reach * unit], axis=1)
    terms = jnp.stack([x, 1 / x, x**2, log_x, log_x**2], axis=1)
    overlap = jnp.einsum("knor,ctr->knoct", directions[:, None, None] * reaches[None], terms)
    length = jnp.einsum("nor,ctr->noct", reaches**2, terms**2)
    by_column = _evidence(overlap, length, error).swapaxes(1, 2)

    # Bending the node itself.
    bends = [unit**0, unit, unit**2, unit**3, unit / (unit**2 + 1e-6), unit * log_unit, log_unit]
    changes = reach[:, None] * jnp.stack(bends, axis=1)
    overlap = jnp.einsum("kr,ntr->knt", directions, changes)
    by_node = _evidence(overlap, jnp.sum(changes**2, axis=-1), error)

    own, exponents = tree.params[:, :1] * (tree.op != Op.LEAF)[:, None], tree.params[:, 1:]
    varying, centred_x = log_unit - mean(log_unit), log_x - mean(log_x)
    spread, importance = jnp.sqrt(mean(varying**2)), jnp.linalg.norm(reaches[:, 1], axis=-1)
    dependence = (varying * share) @ (centred_x / (jnp.sqrt(mean(centred_x**2)) + 1e-9)).T
    magnitudes = [size, spread + 1e-3, importance[:, None], importance[:, None] / error]
    nodes = [by_node.reshape(len(value), -1), *(jnp.log(m) / 3 for m in magnitudes)]
    nodes += [mean(jnp.sign(value)), mean(unit), jnp.arcsinh(own), ~is_simple(own)]
    nodes += [jnp.full_like(size, jnp.log(error) / 4 + 1)]
    nodes += [jnp.full_like(size, linearization.num_constants / 6)]
    cells = [jnp.arcsinh(exponents), 3 * (exponents - jnp.rint(exponents)), ~is_simple(exponents)]
    cells = [*(cell[..., None] for cell in cells), (dependence / (spread + 1e-6))[..., None]]
    cells += [by_column.reshape(*exponents.shape, -1)]

    def joined(parts: list[Array]) -> Array:
        return jnp.nan_to_num(jnp.concatenate(parts, axis=-1, dtype=jnp.float32)).clip(-6, 6)

    return Symptoms(joined(nodes), joined(cells))


def diagnose(trees: Tree, rows: Rows) -> Symptoms:
    """The symptoms of a batch of fitted trees. Like the fitter, this needs 64-bit mode."""
    # Not as `one_kernel`: XLA aborts if that and the fitter's kernel share a program.
    linearizations = lax.map(lambda tree: linearize_tree(tree, rows), trees)
    return jax.vmap(_diagnose_one, (0, 0, None))(trees, linearizations, rows)


def no_symptoms(trees: Tree) -> Symptoms:
    shapes = Symptoms((NODE_FEATURES,), (MAX_VARIABLES, CELL_FEATURES))
    return Symptoms(*(jnp.zeros((*trees.op.shape, *shape), jnp.float32) for shape in shapes))
