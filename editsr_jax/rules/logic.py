"""Rules: patterns joined by AND and NOT, which vote for a label."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from editsr_jax.rules.automaton import Automaton, compile_pattern
from editsr_jax.rules.patterns import (
    END,
    Chain,
    Choice,
    Pattern,
    PatternError,
    Token,
    Word,
    map_words,
    parse_tokens,
    tokens_of,
)
from editsr_jax.rules.positions import named_words, places_of

NATS_PER_VOTE = 3.0
SPARE = -1  # The label of a rule whose words and votes are all learned.

Split = Callable[[str], list[str]]


class Rule(NamedTuple):
    """Part of the stored format of models."""

    label: int
    text: str
    weight: float = 1.0  # In votes.
    beta: float = 1.0  # A word that the rule does not name counts for at most 1 - beta.


class Literal(NamedTuple):
    pattern: Pattern
    automaton: Automaton
    is_negated: bool


def _respelled(split: Split, word: Word) -> Pattern:
    """As the same words would be split in an example: "New York" may become `new york`."""
    phrases = {tuple(split(each)) or (each,) for each in word.words}
    single = Word(frozenset(phrase[0] for phrase in phrases if not phrase[1:]), word.kinds)
    longer = [Chain(tuple(Word(frozenset([w])) for w in p)) for p in sorted(phrases) if p[1:]]
    return Choice((*longer, *[single] * (single != END))) if longer else single


@lru_cache(maxsize=4096)
def literals_of(text: str, split: Split | None = None) -> tuple[Literal, ...]:
    """The parts of `a AND NOT b`, all of which must hold. Raises `ValueError` for a bad rule."""
    literals, part = [], list[Token]()
    for token in tokens_of(text):
        if token.text != "AND" and token.kind != "end":
            part.append(token)
            continue
        is_negated = bool(part) and part[0].text == "NOT"
        for misplaced in (each for each in part[1:] if each.text == "NOT"):
            raise PatternError(misplaced.position, "NOT must come first, or right after AND")
        pattern = parse_tokens([*part[is_negated:], token._replace(kind="end", text="")])
        pattern = map_words(pattern, partial(_respelled, split)) if split else pattern
        literals.append(Literal(pattern, compile_pattern(pattern), is_negated))
        part = []
    return tuple(literals)


def holds(literals: Sequence[Literal], sequences: Sequence[Sequence[str]]) -> bool:
    """As the rule is written. A pattern matches if any of the sequences does."""
    return all(any(map(part.automaton.accepts, sequences)) != part.is_negated for part in literals)


def fired_words(literals: Sequence[Literal], sequence: Sequence[str]) -> list[int] | None:
    """The indices of the words that make a rule hold as it is written. None if it does not."""
    if not holds(literals, [sequence]):
        return None
    found = (named_words(places_of(literal.pattern), sequence) for literal in literals)
    return sorted({index for indices in found for index in indices or ()})
