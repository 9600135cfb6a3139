"""Examples of any lengths, packed end to end into lanes of one width, so that one shape compiles.

A lane reads `| a b | c | d e f | | |`, where each `|` is a separator that restarts the automata.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

SEPARATOR = 0
NO_EXAMPLE = -1

_NARROWEST = 64
_PLACES = 16  # For examples, in each lane.
_BATCH_TOKENS = 1024

Example = Sequence[Sequence[str]]  # A text is one sequence; a formula has one for each path.


class Lanes(NamedTuple):
    tokens: Int[np.ndarray, "lanes width"]  # `SEPARATOR`, or the number of a word.
    # The separators before and after each sequence. An example with fewer repeats its own.
    bounds: Int[np.ndarray, "lanes places sequences 2"]
    examples: Int[np.ndarray, "lanes places"]  # The index of each, or `NO_EXAMPLE`.


def width_for(example: Example) -> int:
    needed = 1 + sum(len(sequence) + 1 for sequence in example)
    return max(_NARROWEST, 1 << (needed - 1).bit_length())


def pack(examples: dict[int, Example], numbers: dict[str, int]) -> Lanes:
    """In their order. `numbers` counts the words from 1, and each example has a sequence."""
    width, depth = max(map(width_for, examples.values())), max(map(len, examples.values()))
    lanes: list[list[int]] = []
    places: list[list[tuple[int, np.ndarray]]] = []
    for index, example in examples.items():
        tokens = [token for s in example for token in (*map(numbers.__getitem__, s), SEPARATOR)]
        recent = (k for k in range(len(lanes))[-8:] if len(places[k]) < _PLACES)
        lane = next((k for k in recent if len(lanes[k]) + len(tokens) <= width), len(lanes))
        if lane == len(lanes):
            lanes.append([SEPARATOR])
            places.append([])
        marks = np.cumsum([len(lanes[lane]) - 1, *(len(sequence) + 1 for sequence in example)])
        places[lane].append((index, marks.repeat(2)[1:-1].reshape(-1, 2)))
        lanes[lane] += tokens
    shape = len(lanes), _PLACES
    packed = Lanes(
        np.full((len(lanes), width), SEPARATOR, np.int32),
        np.zeros((*shape, depth, 2), np.int32),
        np.full(shape, NO_EXAMPLE, np.int32),
    )
    for lane, tokens in enumerate(lanes):
        packed.tokens[lane, : len(tokens)] = tokens
        for place, (index, bounds) in enumerate(places[lane]):
            packed.bounds[lane, place] = bounds[np.arange(depth) % len(bounds)]
            packed.examples[lane, place] = index
    return packed


def batches(lanes: Lanes, order: np.ndarray) -> Iterator[Lanes]:
    """All of one shape: the last is filled up from the start of `order`."""
    size = max(_BATCH_TOKENS // lanes.tokens.shape[1], 1)
    for chosen in np.resize(order, (-(-len(order) // size), size)):
        yield Lanes(*(part[chosen] for part in lanes))
