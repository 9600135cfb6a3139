"""Automata side by side, as an exact CP decomposition of their transition tensor.

Jiang et al. write the transitions on word w as `T[w] + W`, with `T[w] = D1 diag(E_R[w]) D2'`, and
fit the factors. Here each edge is a component, so D1 and D2 are one-hot and are kept as indices.
W, the move on any other word, is one more edge from each state.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from editsr_jax.rules.automaton import Automaton
from editsr_jax.rules.patterns import KINDS, OTHER, kind_of


class Factors(NamedTuple):
    """A slot is a set of words that an automaton's edges wait for. Edges may share one."""

    slot_words: Bool[np.ndarray, "slots symbols"]  # E_R
    slot_owner: Int[np.ndarray, " slots"]  # The number of its automaton.
    source: Int[np.ndarray, " edges"]  # D1
    target: Int[np.ndarray, " edges"]  # D2
    slot: Int[np.ndarray, " edges"]
    otherwise: Int[np.ndarray, " states"]  # W
    is_start: Bool[np.ndarray, " states"]
    is_accepting: Bool[np.ndarray, " states"]
    state_owner: Int[np.ndarray, " states"]


def decompose(automata: Sequence[Automaton], words: dict[str, int]) -> Factors:
    """`words` numbers all that the automata name, as `number_words` does."""
    kinds = np.array([*KINDS, *map(kind_of, words)])
    slots: dict[tuple[int, bytes], int] = {}
    edges, states = [], list[tuple]()
    for owner, automaton in enumerate(automata):
        symbols, first = kinds.copy(), len(states)
        symbols[[words[word] for word in automaton.words]] = [*automaton.words.values()]
        for state, row in enumerate(automaton.transitions):
            for target in sorted({*row.tolist()} - {row[OTHER]}):
                slot = slots.setdefault((owner, (row == target)[symbols].tobytes()), len(slots))
                edges.append((first + state, first + target, slot))
            flags = state == automaton.start, automaton.accepting[state]
            states.append((first + row[OTHER], *flags, owner))
    slot_words = np.frombuffer(b"".join(members for _, members in slots), bool)
    otherwise, is_start, is_accepting, owners = np.array(states, np.int32).reshape(-1, 4).T
    sources, targets, filling = np.array(edges, np.int32).reshape(-1, 3).T
    return Factors(
        slot_words.reshape(len(slots), len(kinds)),
        np.array([owner for owner, _ in slots], np.int32),
        *(sources, targets, filling, otherwise, is_start > 0, is_accepting > 0, owners),
    )
