"""From forbidding rules to the tables that mask the networks."""

from collections.abc import Sequence

import numpy as np

from editsr_jax.search.knowledge.masks import MAX_STATES, Masks, no_masks
from editsr_jax.search.knowledge.paths import Words, exponent_words, operator_words
from editsr_jax.search.knowledge.rulebook import Rule, States, advance, any_accepts
from editsr_jax.trees.operators import OPERATORS
from editsr_jax.trees.tokens import EXPONENTS


def _tabulate(rules: Sequence[Rule], names: Sequence[str]) -> Masks | None:
    """None if the rules together have too many states."""
    after, is_barred, is_dead, _ = no_masks()
    # Besides the automata's states: did the path just pass a sum?
    places: list[tuple[States, Words]] = [((0,) * len(rules), ())]
    for number, (states, last) in enumerate(places):
        if number == MAX_STATES:
            return None
        for op in OPERATORS:
            words = operator_words(op, last)
            place = advance(rules, states, words), ("add",) * ((last + words)[-1:] == ("add",))
            places += [place] * (place not in places)
            after[number, op] = places.index(place)
        for slot, name in enumerate(names, start=1):
            for k, exponent in enumerate(EXPONENTS[1:].tolist(), start=1):
                end = advance(rules, states, (*exponent_words(exponent), name))
                is_barred[number, slot, k] = any_accepts(rules, end)
    is_dead[:] = is_barred[:, 1 : len(names) + 1, 1:].all(axis=(1, 2))
    for _ in places:
        is_dead &= is_dead[after[:, list(OPERATORS)]].all(axis=1)
    return Masks(after, is_barred, is_dead, np.True_)


def masks_for(rules: Sequence[Rule], names: Sequence[str]) -> Masks:
    """For the first rules, as many as fit. The search refuses what breaks the others."""
    count = len(rules)
    while count and not (masks := _tabulate(rules[:count], names)):
        count //= 2
    return masks if count and masks else no_masks()
