"""A pattern as Glushkov's automaton: a state for each place where the pattern names a word.

Sets of places are the bits of an integer. Place 0 is the start.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from editsr_jax.rules.patterns import ANY, END, Chain, Choice, Pattern, Word, kind_of

MAX_PLACES = 1000


class Places(NamedTuple):
    words: list[Word]  # What each place matches.
    follow: list[int]  # The places that may come after each.
    last: int  # The places at which a sequence may end.

    def after(self, places: int) -> int:
        return reduce(or_, (self.follow[place] for place in members(places)), 0)

    def matching(self, word: str | None, kind: int) -> int:
        matches = (word in known.words or kind in known.kinds for known in self.words)
        return sum(1 << place for place, is_match in enumerate(matches) if is_match)


class _Part(NamedTuple):
    first: int
    last: int
    may_be_empty: bool


def members(places: int) -> Iterator[int]:
    while places:
        yield (place := places.bit_length() - 1)
        places ^= 1 << place


def places_of(pattern: Pattern) -> Places:
    words, follow = [END], [0]

    def link(a: _Part, b: _Part) -> _Part:
        for place in members(a.last):
            follow[place] |= b.first
        first, last = a.first | b.first * a.may_be_empty, b.last | a.last * b.may_be_empty
        return _Part(first, last, a.may_be_empty and b.may_be_empty)

    def visit(node: Pattern) -> _Part:
        if isinstance(node, Word):
            if len(words) > MAX_PLACES:
                raise ValueError(f"the pattern unrolls to over {MAX_PLACES} words: shorten it")
            words.append(node)
            follow.append(0)
            return _Part(place := 1 << len(words) - 1, place, False)
        if isinstance(node, Chain):
            return reduce(link, map(visit, node.parts))
        if isinstance(node, Choice):
            firsts, lasts, empties = zip(*map(visit, node.parts), strict=True)
            return _Part(reduce(or_, firsts), reduce(or_, lasts), any(empties))
        copies = [visit(node.part) for _ in range(node.most or max(node.least, 1))]
        if node.most is None:
            link(copies[-1], copies[-1])
        optional = [copy._replace(may_be_empty=True) for copy in copies[node.least :]]
        return reduce(link, copies[: node.least] + optional)

    last = link(_Part(1, 1, False), visit(pattern)).last
    ends = last & sum(1 << place for place, word in enumerate(words) if word == END)
    before_an_end = sum(1 << place for place, after in enumerate(follow) if after & ends)
    return Places(words, follow, last | before_an_end)


def named_words(places: Places, sequence: Sequence[str]) -> list[int] | None:
    """Where a match uses something more specific than `$`. None if there is no match."""
    reached = [1]
    for word in sequence:
        reached.append(places.after(reached[-1]) & places.matching(word, kind_of(word)))
    if not (allowed := reached[-1] & places.last):
        return None
    named = []
    for index in reversed(range(len(sequence))):
        place = next(members(allowed))
        named += [index] * (places.words[place] != ANY)
        allowed = sum(1 << p for p in members(reached[index]) if places.follow[p] >> place & 1)
    return named[::-1]
