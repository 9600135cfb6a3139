"""The Rectifier's batches: fitted wrong formulas, labelled with the edits that lead to the law."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from editsr_jax.compiling.cache import on_cpu_in_float64
from editsr_jax.compiling.kernel import COMPILER_OPTIONS
from editsr_jax.networks.encoder import Encoding
from editsr_jax.networks.features import describe, stack_features
from editsr_jax.networks.slices import StandIn
from editsr_jax.networks.symptoms import Symptoms, diagnose
from editsr_jax.search.engine import Engine, load_engine
from editsr_jax.search.moves.dictionary import SCREENED_ROWS
from editsr_jax.search.objective import Objective, make_objective
from editsr_jax.search.refinement import fit, loosened, to_candidates
from editsr_jax.search.sizes import EXACT_LOSS, QUICK_FIT
from editsr_jax.search.table import as_table
from editsr_jax.training.batches import in_batches, pack_tightly, padded_length
from editsr_jax.training.corruption import corrupt
from editsr_jax.training.mistakes import mistaken_states
from editsr_jax.training.prior import Sample, draw_sample
from editsr_jax.training.stand_ins import draw_stand_in
from editsr_jax.trees.alignment import Edit, align
from editsr_jax.trees.edits import MAX_PATCH, Action
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import Node, num_padded_nodes
from editsr_jax.trees.packing import pack, unpack
from editsr_jax.trees.padded import Tree

CORRUPTIONS_PER_TABLE = 8
# Up to half of these come from the search. Corruptions cost far less, and vary the tables.
STATES_PER_SEARCH = 32

_LONGEST_STATE = 22  # Longer ones are nearly all impostors, and slow to align.
_DIAGNOSED_AT_ONCE = 4

_diagnose = jax.jit(diagnose, compiler_options=COMPILER_OPTIONS)


class RepairBatch(NamedTuple):
    """The encoder is frozen, so each state comes with its table already encoded."""

    encoding: Encoding
    state: Tree
    symptoms: Symptoms
    actions: Int[np.ndarray, "states nodes"]  # The Tagger's labels.
    site: Int[np.ndarray, " states"]  # One of those edits, for the Editor.
    patch: Tree


class _Case(NamedTuple):
    engine: Engine
    sample: Sample
    objective: Objective
    rng: random.Random


class _Repair(NamedTuple):
    encoding: Encoding
    state: Node
    symptoms: Symptoms
    edits: list[Edit]  # The Editor learns the first.


def _corrupted_states(case: _Case, max_corruptions: int) -> list[Node]:
    """Damaged laws, fitted. A chain starts from canonical states and then works on raw ones."""
    engine, sample, objective, rng = case
    draw_depth = partial(rng.randint, 1, max_corruptions)
    depths = [min(draw_depth(), draw_depth()) for _ in range(CORRUPTIONS_PER_TABLE + 3)]
    damaged = pack([corrupt(rng, sample.law, sample.X.shape[1], depth) for depth in depths])
    is_loose = [rng.random() < 0.4 for _ in depths]
    trees, loss = fit(engine, objective, loosened(damaged, is_loose), QUICK_FIT)
    loss = np.where(loss > max(EXACT_LOSS, sample.noise**2), loss, np.inf)
    is_raw = np.arange(len(loss)) % 3 == 0
    raw = [unpack(trees.op[k], trees.params[k]) for k in np.flatnonzero(is_raw & np.isfinite(loss))]
    tidy = to_candidates(trees, np.where(is_raw, np.inf, loss), sample.signed)
    return raw + [candidate.node for candidate in tidy]


def _repairs(case: _Case, states: list[Node], stand_in: StandIn | None) -> Iterator[_Repair]:
    engine, sample, objective, rng = case
    features = stack_features([describe(sample.X, sample.y, stand_in)])
    encoding = jax.device_get(engine.encode(engine.params, features))
    short = (state for state in states if num_padded_nodes(state) <= _LONGEST_STATE)
    scripts = ((state, edits) for state in short if (edits := align(state, sample.law)))
    while some := list(islice(scripts, _DIAGNOSED_AT_ONCE)):
        nodes = [state for state, _ in islice(cycle(some), _DIAGNOSED_AT_ONCE)]
        symptoms = jax.device_get(_diagnose(pack(nodes, padded_length(nodes)), objective.rows))
        for (state, edits), *its_symptoms in zip(some, *symptoms, strict=False):
            rng.shuffle(edits)
            yield _Repair(encoding, state, Symptoms(*its_symptoms), edits)


def _draw_case(engine: Engine, rng: random.Random) -> _Case:
    sample = draw_sample(rng)
    return _Case(
        engine, sample, make_objective(as_table(sample.X, sample.y), SCREENED_ROWS, True), rng
    )


def _corruptions(engine: Engine, rng: random.Random, max_corruptions: int) -> Iterator[_Repair]:
    while True:
        case = _draw_case(engine, rng)
        states = _corrupted_states(case, max_corruptions)
        yield from _repairs(case, states, draw_stand_in(rng, case.sample))


def _mistakes(engine: Engine, rng: random.Random, max_corruptions: int) -> Iterator[_Repair]:
    case = _draw_case(engine, rng)
    states, closest = mistaken_states(engine, case.sample, STATES_PER_SEARCH // 2, rng)
    yield from _repairs(case, states, partial(evaluate, closest, signed=case.sample.signed))
    yield from _corruptions(engine, rng, max_corruptions)


def _batch(repairs: list[_Repair]) -> RepairBatch:
    encodings, nodes, symptoms, scripts = zip(*repairs, strict=True)
    states = pack_tightly(nodes)
    actions = np.full(states.op.shape, Action.KEEP)
    for row, edits in zip(actions, scripts, strict=True):
        row[[edit.site for edit in edits]] = [edit.action for edit in edits]

    def stack_by_node(*arrays: np.ndarray) -> np.ndarray:
        stacked = np.zeros((*states.op.shape, *arrays[0].shape[1:]), np.float32)
        for padded, values in zip(stacked, arrays, strict=True):
            padded[: len(values)] = values[: len(padded)]
        return stacked

    return RepairBatch(
        jax.tree.map(lambda *arrays: np.concatenate(arrays), *encodings),
        states,
        jax.tree.map(stack_by_node, *symptoms),
        actions,
        np.array([edits[0].site for edits in scripts]),
        pack_tightly([edits[0].patch for edits in scripts], MAX_PATCH),
    )


def _repair_batches(
    source: Callable[[Engine, random.Random, int], Iterator[_Repair]],
    states_per_seed: int,
    weights: str,
    max_corruptions: int,
    seeds: list[str],
    size: int,
) -> list[RepairBatch]:
    engine, repairs = load_engine(weights), list[_Repair]()
    with on_cpu_in_float64(), np.errstate(all="ignore"):
        for seed in seeds:
            repairs += islice(source(engine, random.Random(seed), max_corruptions), states_per_seed)
    repairs.sort(key=lambda repair: num_padded_nodes(repair.state))
    return [_batch(list(some)) for some in in_batches(repairs, size * states_per_seed)]


corruption_batches = partial(_repair_batches, _corruptions, CORRUPTIONS_PER_TABLE)
mistake_batches = partial(_repair_batches, _mistakes, STATES_PER_SEARCH)
