"""Training batches. Each depends only on its seed, so a resumed run sees the same data."""

import random
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from editsr_jax.networks.features import Features, describe
from editsr_jax.training.corruption import corrupt
from editsr_jax.training.prior import Sample, draw_sample
from editsr_jax.trees.alignment import align
from editsr_jax.trees.canonical import canonical
from editsr_jax.trees.edits import MAX_PATCH, Action
from editsr_jax.trees.node import Node, pack, prefix_order
from editsr_jax.trees.padded import MAX_NODES, Tree


class DraftBatch(NamedTuple):
    features: Features
    law: Tree


class RepairBatch(NamedTuple):
    """Several states for each table, next to each other, which share the cost of encoding it."""

    features: Features
    state: Tree
    actions: Int[np.ndarray, "states nodes"]  # The Tagger's labels.
    site: Int[np.ndarray, " states"]  # One of those edits, for the Editor.
    patch: Tree


class _Repair(NamedTuple):
    state: Node
    actions: np.ndarray
    site: int
    patch: Node


STATES_PER_TABLE = 2
_LENGTH_STEP = 5


def _length(node: Node) -> int:
    return len(prefix_order(node))


def _pack_tightly(nodes: Sequence[Node]) -> Tree:
    """Pad to one of a few lengths: most formulas are short, and padding costs as much as nodes."""
    trees = pack(nodes, -(-max(map(_length, nodes)) // _LENGTH_STEP) * _LENGTH_STEP)
    return Tree(trees.op, trees.params.clip(-1e30, 1e30))  # Training is in float32.


def _features(samples: Sequence[Sample]) -> Features:
    described = [describe(sample.X, sample.y) for sample in samples]
    return jax.tree.map(lambda *arrays: np.stack(arrays), *described)


def draft_batches(seed: str, count: int, size: int) -> Iterator[DraftBatch]:
    """`count` batches of `size` laws, each batch of similar lengths."""
    rng = random.Random(seed)
    samples = sorted((draw_sample(rng) for _ in range(count * size)), key=lambda s: _length(s.law))
    for start in range(0, len(samples), size):
        some = samples[start : start + size]
        yield DraftBatch(_features(some), _pack_tightly([sample.law for sample in some]))


def repair_batches(seed: str, count: int, size: int, max_corruptions: int) -> Iterator[RepairBatch]:
    """`count` batches of `size` tables, each batch with states of similar lengths."""
    rng = random.Random(seed)
    samples = (draw_sample(rng) for _ in range(count * size))
    tables = [
        (s, [_repair(rng, s, max_corruptions) for _ in range(STATES_PER_TABLE)]) for s in samples
    ]
    tables.sort(key=lambda table: max(_length(repair.state) for repair in table[1]))
    for start in range(0, len(tables), size):
        some, repairs = zip(*tables[start : start + size], strict=True)
        nodes, actions, sites, patches = zip(*chain(*repairs), strict=True)
        states = _pack_tightly(nodes)
        labels = np.stack(actions)[:, : states.op.shape[1]]
        yield RepairBatch(
            _features(some), states, labels, np.array(sites), pack(patches, MAX_PATCH)
        )


def _repair(rng: random.Random, sample: Sample, max_corruptions: int) -> _Repair:
    """A state on a corruption chain, its labels, and the site and patch of one edit."""
    while True:
        num_steps = min(rng.randint(1, max_corruptions), rng.randint(1, max_corruptions))
        state: Node | None = corrupt(rng, sample.law, sample.X.shape[1], num_steps)
        # The chain starts from canonical states and then works on raw ones: train on both.
        if state and rng.random() < 0.6:
            state = canonical(state, sample.signed)
        if not state or _length(state) > MAX_NODES - MAX_PATCH:
            continue
        if edits := align(state, sample.law):
            actions = np.full(MAX_NODES, Action.KEEP)
            actions[[edit.site for edit in edits]] = [edit.action for edit in edits]
            site, _, patch = rng.choice(edits)
            return _Repair(state, actions, site, patch)
