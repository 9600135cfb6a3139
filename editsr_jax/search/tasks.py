"""The units of work of a search. Each takes a few milliseconds and returns candidates."""

import random
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from editsr_jax.fitting.fitter import Linearization
from editsr_jax.networks.features import SMOOTHED_ROWS, describe, stack_features
from editsr_jax.search.engine import Engine
from editsr_jax.search.knowledge.limits import with_allowed_exponents, without_forbidden
from editsr_jax.search.knowledge.masks import Masks
from editsr_jax.search.knowledge.records import Limits
from editsr_jax.search.moves.algebra import (
    TRANSFORMS,
    Recipe,
    random_recipe,
    sparse_drafts,
    whole_table_recipe,
)
from editsr_jax.search.moves.bends import bent_drafts
from editsr_jax.search.moves.dictionary import SCREENED_ROWS, Dictionary
from editsr_jax.search.moves.implicit import implicit_drafts
from editsr_jax.search.moves.pairs import pool_for, product_drafts, sum_drafts
from editsr_jax.search.moves.relations import as_ratio, relation_drafts
from editsr_jax.search.moves.reshaping import reshaped, with_addition
from editsr_jax.search.moves.respelling import respellings
from editsr_jax.search.moves.screening import Site, list_sites, screen
from editsr_jax.search.moves.simplifying import removals, straightenings
from editsr_jax.search.moves.spectra import wave_drafts
from editsr_jax.search.objective import Candidate, Objective
from editsr_jax.search.programs import Branches
from editsr_jax.search.refinement import NUDGE, join, loosened, promising, settle, shortlist, take
from editsr_jax.search.sizes import CHAIN_BATCH, CHAIN_BRANCHES, DRAFT_BATCH, FIT_BATCH
from editsr_jax.search.table import Table
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import Node, leaf, mul, replace
from editsr_jax.trees.operators import Op
from editsr_jax.trees.packing import pack
from editsr_jax.trees.padded import MAX_NODES, Tree

_KEPT = 6  # How many of a task's trees go on to the archive.
_PRESSURE = 0.06  # The fall in log error that makes up for one unit of size.
_CHAIN_TEMPERATURES = (0.6, 1.2)
_DRAFT_TEMPERATURES = (0.6, 1.1)
# The shares of a chain's edits whose patch may take up any column, and whose exponents are fitted.
_WIDE, _LOOSE = 0.25, 0.5
_POOL_ROWS = (32, 32, 64)  # Twice as many under noise.
_EDIT_PRESSURES = (0.05, 0.1, 0.25)


class Context(NamedTuple):
    engine: Engine
    table: Table  # Under noise, this and `objective` are a sketch.
    objective: Objective
    final: Objective  # For the few trees that go on to the archive.
    get_dictionary: Callable[[], Dictionary]  # Slow the first time, and not every task needs it.
    limits: Limits
    masks: Masks
    is_choosy: bool  # Only the trees that the user's rules like best are fitted.
    closest: Node  # The formula with the lowest loss so far.

    @property
    def screening_weight(self) -> np.ndarray:
        return self.objective.weight[:SCREENED_ROWS]

    def linearize(self, root: Node, loose: bool) -> tuple[Linearization, list[Site]]:
        tree = loosened(pack([root]), loose)
        linearization = self.engine.linearize(Tree(tree.op[0], tree.params[0]), self.objective.rows)
        return linearization, list_sites(root, linearization, len(self.screening_weight))

    def encode(self, rng: random.Random) -> Any:
        """Each call shows the networks other rows, so that they have other ideas."""
        X, y, signed = self.table.X, self.table.y, self.table.signed
        rows = rng.sample(range(len(y)), min(len(y), SMOOTHED_ROWS))
        stand_in = partial(evaluate, self.closest, signed=signed) if rng.random() < 0.9 else None
        features = stack_features([describe(X[rows], y[rows], stand_in)])
        return self.engine.encode(self.engine.params, features)

    def refine(
        self, trees: Tree, count: int = _KEPT, pressure: float = _PRESSURE
    ) -> list[Candidate]:
        """Fit all the trees quickly; then snap and tidy the few that deserve it."""
        trees = without_forbidden(trees, self.table, self.limits, self.is_choosy)
        trees = promising(self.engine, self.objective, trees, count, pressure)
        return self.settle(with_allowed_exponents(trees, self.limits))

    def settle(self, trees: Tree) -> list[Candidate]:
        return settle(self.engine, self.final, self.table.signed, trees)


def _refine_drafts(context: Context, drafts: list[Node]) -> list[Candidate]:
    """The smallest drafts, which come last, are also fitted with free exponents."""
    return context.refine(join(pack(drafts), loosened(pack(drafts[-4:]))), _KEPT // 2 + 1)


def draft_by_algebra(context: Context, rng: random.Random, attempt: int) -> list[Candidate]:
    table, weight = context.table, context.screening_weight
    recipe = whole_table_recipe(table, attempt, rng)
    drafts = sparse_drafts(
        table, context.get_dictionary(), table.y[: len(weight)], weight, recipe, rng
    )
    return _refine_drafts(context, drafts)


def rewrite_as_relation(context: Context, rng: random.Random, parent: Node) -> list[Candidate]:
    return _refine_drafts(context, relation_drafts(parent, context.table, rng))


def rewrite_implicitly(context: Context, rng: random.Random, parent: Node) -> list[Candidate]:
    drafts = implicit_drafts(parent, context.table, context.get_dictionary(), rng)
    return _refine_drafts(context, drafts) if drafts else []


class _Hole(NamedTuple):
    """A subtree to rewrite, as the factors to keep times something that has the values `rest`."""

    site: Site
    wanted: np.ndarray
    kept: list[Node]
    rest: np.ndarray


def _choose_hole(context: Context, rng: random.Random, root: Node) -> _Hole:
    _, sites = context.linearize(root, loose=False)
    eligible = [site for site in sites if not site.parent or site.parent.op != Op.MUL]
    odds = [(1 + len(site.node.children)) / (1 + len(site.path)) ** 2 for site in eligible]
    (site,) = rng.choices(eligible, odds)
    # One Newton step: exact where the formula is linear in the subtree.
    wanted = site.value + (context.table.y[: len(site.value)] - sites[0].value) / site.adjoint
    factors = [s for s in sites if s.parent is site.node and site.node.op == Op.MUL][1:]
    kept = [factor for factor in factors if rng.random() < 0.5]
    rest = wanted / np.prod([factor.value for factor in kept], axis=0)
    return _Hole(site, wanted, [factor.node for factor in kept], rest)


def rewrite_as_sum(context: Context, rng: random.Random, root: Node) -> list[Candidate]:
    table, (site, wanted, kept, rest) = context.table, _choose_hole(context, rng, root)
    recipe = random_recipe(table.X[: len(rest)], rest, kept, rng)
    weight = context.screening_weight * np.abs(site.adjoint)
    drafts = sparse_drafts(table, context.get_dictionary(), wanted, weight, recipe, rng)
    return _refine_drafts(context, [replace(root, site.path, draft) for draft in drafts])


def rewrite_as_bend(context: Context, rng: random.Random, root: Node) -> list[Candidate]:
    site, _, kept, rest = _choose_hole(context, rng, root)
    drafts = bent_drafts(root, context.table, rest, FIT_BATCH * 5 // 8, rng)
    trees = pack([replace(root, site.path, mul(draft, *kept)) for draft in drafts])
    return context.refine(loosened(trees, [rng.random() < 0.4 for _ in drafts]))


def rewrite_as_pair(context: Context, rng: random.Random, root: Node) -> list[Candidate]:
    table, dictionary = context.table, context.get_dictionary()
    site, wanted, kept, rest = _choose_hole(context, rng, root)
    count = rng.choice(_POOL_ROWS) * (1 + (context.final.sharpness > 1))
    weight = (context.screening_weight * np.abs(site.adjoint))[:count]
    wanted, rest, pressure = wanted[:count], rest[:count], rng.uniform(0.03, 0.2)
    pool = pool_for(root, table, dictionary, len(wanted), rng)
    products = product_drafts(pool, table, rest, weight * np.abs(wanted / rest), pressure)
    drafts = [mul(draft, *kept) for draft in products]
    terms = site.node.children if site.node.op == Op.ADD else (site.node,)
    given = [leaf(1.0), *(term for term in terms if rng.random() < 0.5)]
    plain = Recipe(leaf(1.0), TRANSFORMS[0], is_ratio=False)
    drafts += sum_drafts(pool, table, wanted, weight, plain, given, pressure)
    recipe = random_recipe(table.X[: len(rest)], rest, kept, rng)
    drafts += sum_drafts(pool, table, wanted, weight, recipe, [leaf(1.0)], pressure)
    return context.refine(pack([replace(root, site.path, draft) for draft in drafts]))


def add_wave(context: Context, rng: random.Random, parent: Node) -> list[Candidate]:
    drafts = wave_drafts(parent, context.table, context.get_dictionary(), rng)
    return context.refine(pack(drafts), _KEPT // 2) if drafts else []


def draft_by_decoder(context: Context, rng: random.Random) -> list[Candidate]:
    engine, temperature = context.engine, np.linspace(*_DRAFT_TEMPERATURES, DRAFT_BATCH)
    drafts = engine.draft(
        engine.params, context.encode(rng), _seed(rng), context.masks, temperature
    )
    room = (0, MAX_NODES - drafts.op.shape[1])
    trees = Tree(np.pad(drafts.op, ((0, 0), room)), np.pad(drafts.params, ((0, 0), room, (0, 0))))
    return context.refine(join(trees, loosened(trees)), 2 * _KEPT)


def repair_by_chain(context: Context, rng: random.Random, nodes: list[Node]) -> list[Candidate]:
    engine, rows = context.engine, context.objective.rows
    temperatures = np.tile(np.linspace(*_CHAIN_TEMPERATURES, CHAIN_BRANCHES), CHAIN_BATCH)
    draws = np.array([[rng.random()] for _ in temperatures])
    nudge = NUDGE * np.array([0, *np.logical_not(context.table.has_zero)])
    branches = Branches(temperatures, (draws < _WIDE) * nudge, (draws < _LOOSE) * nudge)
    chain = engine.chain(
        engine.params, context.encode(rng), _seed(rng), context.masks, branches, pack(nodes), rows
    )
    states = Tree(*(np.concatenate(np.asarray(steps)) for steps in chain.trees))
    loss, sharpness = np.ravel(chain.loss), context.objective.sharpness
    best = take(states, shortlist(states, loss, 2 * _KEPT, _PRESSURE, sharpness))
    return context.refine(join(best, loosened(best)))


def edit_by_screening(
    context: Context, rng: random.Random, root: Node, is_first_visit: bool
) -> list[Candidate]:
    weight, freeable = context.screening_weight, tuple(not zero for zero in context.table.has_zero)
    linearization, sites = context.linearize(root, loose=rng.random() < 0.5)
    additions = screen(sites, linearization, context.get_dictionary(), weight, rng)

    simpler = [*removals(root, sites), *(respellings(root) if is_first_visit else ())]
    nodes = [root, *rng.sample(simpler, min(len(simpler), 24 if is_first_visit else 4))]
    nodes += islice(straightenings(root, sites, context.table.X), 3) if is_first_visit else ()
    num_additions = (FIT_BATCH - len(nodes)) * 2 // 3
    # The best few additions for certain, and then more with a bias towards the best.
    picks = [additions[int(len(additions) * rng.random() ** 2)] for _ in range(num_additions)]
    picks = (additions[:6] + picks)[:num_additions]
    nodes += [with_addition(root, addition, freeable, rng) for addition in picks]
    nodes += [reshaped(root, sites, freeable, rng) for _ in range(FIT_BATCH - len(nodes))]
    is_loose = [index == 0 or rng.random() < 0.6 for index in range(len(nodes))]
    return context.refine(loosened(pack(nodes), is_loose), pressure=rng.choice(_EDIT_PRESSURES))


def simplify(context: Context, rng: random.Random, root: Node) -> list[Candidate]:
    """Look for a smaller spelling of a formula that is already exact."""
    _, sites = context.linearize(root, loose=False)
    smaller = pack(list(removals(root, sites)))
    found = context.refine(join(smaller, loosened(smaller)))
    respelt = pack([*respellings(root), *as_ratio(root, context.table, rng)])
    return found + context.settle(respelt)


def _seed(rng: random.Random) -> np.uint32:
    return np.uint32(rng.getrandbits(32))
