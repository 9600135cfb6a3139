"""A pattern as its smallest deterministic automaton, in NumPy tables."""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeVar

import numpy as np

from editsr_jax.rules.patterns import KINDS, Pattern, kind_of, parse, words_of
from editsr_jax.rules.positions import places_of

MAX_STATES = 1000  # Before equivalent ones are merged.

State = TypeVar("State", bound=Hashable)


class Automaton(NamedTuple):
    """Its symbols are the three `KINDS`, for words that the pattern does not name, then `words`.

    So symbol 0, `OTHER`, is any other word but a number or a punctuation mark.
    """

    words: dict[str, int]  # The symbol of each.
    transitions: np.ndarray  # [states, symbols]: the next state.
    accepting: np.ndarray  # [states]
    start: int = 0

    def symbol(self, word: str) -> int:
        return symbol_of(word, self.words)

    def accepts(self, sequence: Iterable[str]) -> bool:
        state = self.start
        for word in sequence:
            state = self.transitions[state, self.symbol(word)]
        return bool(self.accepting[state])


def number_words(words: Iterable[str]) -> dict[str, int]:
    return {word: symbol for symbol, word in enumerate(sorted({*words}), start=len(KINDS))}


def symbol_of(word: str, words: dict[str, int]) -> int:
    return words.get(word) or kind_of(word)


def compile_pattern(pattern: str | Pattern) -> Automaton:
    """Raises `ValueError` for a bad pattern, and for one that needs over `MAX_STATES` states."""
    pattern = parse(pattern) if isinstance(pattern, str) else pattern
    places, words = places_of(pattern), number_words(words_of(pattern))
    masks = [places.matching(None, kind) for kind in KINDS]
    masks += [places.matching(word, kind_of(word)) for word in words]
    columns = {mask: column for column, mask in enumerate(dict.fromkeys(masks))}

    def state(reached: int) -> tuple[int, bool]:
        return places.after(reached), bool(reached & places.last)

    def successors(current: tuple[int, bool]) -> list[tuple[int, bool]]:
        reached = [current[0] & mask for mask in columns]
        states = {each: state(each) for each in {*reached}}
        return [states[each] for each in reached]

    transitions, accepting = _minimal(*_explore(state(1), successors, lambda s: s[1]))
    return Automaton(words, transitions[:, [columns[mask] for mask in masks]], accepting)


def reverse(automaton: Automaton) -> Automaton:
    """Accepts the same sequences, read backwards. It is minimal by Brzozowski's theorem."""

    def successors(members: bytes) -> list[bytes]:
        return [row.tobytes() for row in np.frombuffer(members, bool)[automaton.transitions.T]]

    first = automaton.accepting.tobytes()
    return Automaton(
        automaton.words, *_explore(first, successors, lambda s: s[automaton.start] > 0)
    )


def _explore(
    first: State, successors: Callable[[State], list[State]], accepts: Callable[[State], bool]
) -> tuple[np.ndarray, np.ndarray]:
    """The transitions and acceptance of the states that can be reached."""
    states, numbers, rows = [first], {first: 0}, []
    for state in states:
        following = successors(state)
        for new in following:
            if numbers.setdefault(new, len(states)) == len(states):
                states.append(new)
        if len(states) > MAX_STATES:
            raise ValueError(
                f"the pattern needs over {MAX_STATES} states:"
                " split it into several rules, or use $* for a long run of $"
            )
        rows.append([numbers[new] for new in following])
    return np.array(rows, np.int32), np.array([accepts(state) for state in states])


def _minimal(transitions: np.ndarray, accepting: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Moore's refinement. Blocks are numbered as they first occur, so the start stays 0."""
    block, count = accepting.astype(np.int32), 0
    while count < len({*block.tolist()}):
        count = len({*block.tolist()})
        numbers: dict[bytes, int] = {}
        signatures = np.column_stack([block, block[transitions]])
        block = np.array([numbers.setdefault(s.tobytes(), len(numbers)) for s in signatures], "i4")
    kept = np.unique(block, return_index=True)[1]
    return block[transitions[kept]], accepting[kept]
