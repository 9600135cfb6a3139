"""The units of work of a search. Each takes a few milliseconds and returns candidates."""

import random
from typing import Any, NamedTuple

import numpy as np

from editsr_jax.search import moves
from editsr_jax.search.algebra import first_drafts, sparse_drafts
from editsr_jax.search.dictionary import SCREENED_ROWS, Dictionary
from editsr_jax.search.engine import Engine
from editsr_jax.search.objective import Candidate, Objective
from editsr_jax.search.refinement import join, loosened, refine, settle, take
from editsr_jax.search.screening import list_sites, screen
from editsr_jax.search.sizes import CHAIN_BATCH, DRAFT_BATCH, FIT_BATCH
from editsr_jax.search.table import Table
from editsr_jax.trees.node import Node, pack
from editsr_jax.trees.padded import MAX_NODES, Tree

_KEPT = 6  # How many of a task's trees go on to the archive.
_PRESSURE = 0.06


class Context(NamedTuple):
    engine: Engine
    table: Table
    objective: Objective
    dictionary: Dictionary
    encoding: Any
    freeable: moves.Freeable

    @property
    def screening_weight(self) -> np.ndarray:
        weight = np.zeros(min(len(self.table.y), SCREENED_ROWS))
        weight[: len(self.objective.weight)] = self.objective.weight[: len(weight)]
        return weight

    def refine(self, trees: Tree, count: int = _KEPT, pressure: float = _PRESSURE) -> list[Candidate]:
        return refine(self.engine, self.objective, self.table.signed, trees, count, pressure)


def start(engine: Engine, table: Table, objective: Objective) -> list[Candidate]:
    return settle(engine, objective, table.signed, pack(first_drafts(table)))


def draft_by_algebra(context: Context, rng: random.Random, attempt: int) -> list[Candidate]:
    drafts = sparse_drafts(context.table, context.dictionary, context.screening_weight, rng, attempt)
    trees = pack(drafts)
    return context.refine(join(trees, loosened(take(trees, np.arange(len(drafts))[-4:]))))


def draft_by_decoder(context: Context, rng: random.Random) -> list[Candidate]:
    engine, temperature = context.engine, np.linspace(0.6, 1.1, DRAFT_BATCH)
    drafts = engine.draft(engine.params, context.encoding, _seed(rng), temperature)
    room = (0, MAX_NODES - drafts.op.shape[1])
    trees = Tree(np.pad(drafts.op, ((0, 0), room)), np.pad(drafts.params, ((0, 0), room, (0, 0))))
    return context.refine(join(trees, loosened(trees)), 2 * _KEPT)


def repair_by_chain(
    context: Context, rng: random.Random, nodes: list[Node], temperature: float
) -> list[Candidate]:
    engine, temperatures = context.engine, np.full(CHAIN_BATCH, temperature)
    chain = engine.chain(
        engine.params, context.encoding, _seed(rng), temperatures, pack(nodes), context.objective.rows
    )
    states = Tree(*(np.concatenate(np.asarray(steps)) for steps in chain.trees))
    return context.refine(join(states, loosened(states)))


def edit_by_screening(
    context: Context, rng: random.Random, root: Node, is_first_visit: bool, pressure: float
) -> list[Candidate]:
    weight, freeable = context.screening_weight, context.freeable
    tree = loosened(pack([root]), rng.random() < 0.5)
    if not tree.op.any():
        return []
    linearization = context.engine.linearize(Tree(tree.op[0], tree.params[0]), context.objective.rows)
    sites = list_sites(root, linearization, len(weight))
    additions = screen(sites, linearization, context.dictionary, weight, rng)

    simpler = list(moves.simplifications(root, sites))
    nodes = [root, *rng.sample(simpler, min(len(simpler), 24 if is_first_visit else 4))]
    num_additions = (FIT_BATCH - len(nodes)) * 2 // 3
    for index in range(num_additions):
        addition = additions[index if index < 6 and index < len(additions) else int(len(additions) * rng.random() ** 2)]
        nodes.append(moves.with_addition(root, addition, freeable, rng))
    nodes += [moves.reshaped(root, sites, freeable, rng) for _ in range(FIT_BATCH - len(nodes))]
    is_loose = np.array([index == 0 or rng.random() < 0.6 for index in range(len(nodes))])
    return context.refine(loosened(pack(nodes), is_loose), pressure=pressure)


def _seed(rng: random.Random) -> np.uint32:
    return np.uint32(rng.getrandbits(32))
