"""Batches of a few shapes, and the first layer's.

Padding costs as much as content, and each shape is compiled once. So examples are sorted by
size, and a batch is padded to the smallest of a few sizes that holds it.
"""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from editsr_jax.networks.decoder import MAX_DRAFT
from editsr_jax.networks.features import Features, describe, stack_features
from editsr_jax.training.prior import draw_sample
from editsr_jax.training.stand_ins import draw_stand_in
from editsr_jax.trees.node import Node, num_padded_nodes
from editsr_jax.trees.operators import MAX_VARIABLES
from editsr_jax.trees.packing import pack
from editsr_jax.trees.padded import MAX_NODES, Tree

Example = TypeVar("Example")

_LENGTHS = (8, 13, MAX_DRAFT, MAX_NODES)
_WIDTHS = (2, 4, MAX_VARIABLES)


class DraftBatch(NamedTuple):
    features: Features
    law: Tree


def _round_up(size: int, sizes: tuple[int, ...]) -> int:
    return min(roomy for roomy in sizes if roomy >= size)


def in_batches(examples: Sequence[Example], size: int) -> Iterator[Sequence[Example]]:
    return (examples[start : start + size] for start in range(0, len(examples), size))


def padded_length(nodes: Sequence[Node]) -> int:
    return _round_up(max(map(num_padded_nodes, nodes)), _LENGTHS)


def pack_tightly(nodes: Sequence[Node], capacity: int | None = None) -> Tree:
    trees = pack(nodes, capacity or padded_length(nodes))
    return Tree(trees.op, trees.params.clip(-1e30, 1e30).astype(np.float32))


def _draft_example(seed: str) -> tuple[int, Features, Node]:
    rng = random.Random(seed)
    sample = draw_sample(rng)
    features = describe(sample.X, sample.y, draw_stand_in(rng, sample))
    return _round_up(sample.X.shape[1], _WIDTHS), features, sample.law


def draft_batches(seeds: list[str], size: int) -> list[DraftBatch]:
    """A table and its law for each seed."""

    def order(example: tuple[int, Features, Node]) -> tuple[int, int]:
        # Lengths rise and fall in turn, so that a batch between two widths has similar ones too.
        width, _, law = example
        return width, num_padded_nodes(law) * (-1) ** _WIDTHS.index(width)

    batches = []
    for examples in in_batches(sorted(map(_draft_example, seeds), key=order), size):
        widths, features, laws = zip(*examples, strict=True)
        batches.append(DraftBatch(stack_features(features, max(widths)), pack_tightly(laws)))
    return batches
