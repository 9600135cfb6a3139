"""Rules with their network's parameters: scores for examples, and changes to the rules."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import NamedTuple

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from editsr_jax.compiling.cache import for_each_shape, on_cpu_in_float64
from editsr_jax.rules.automaton import number_words, reverse, symbol_of
from editsr_jax.rules.factors import decompose
from editsr_jax.rules.lanes import SEPARATOR, Example, Lanes, batches, pack, width_for
from editsr_jax.rules.logic import NATS_PER_VOTE, SPARE, Literal, Rule, Split, literals_of
from editsr_jax.rules.network import Batch, Network, Params, Wiring

MAX_TOTAL_STATES = 50_000
VECTOR_LENGTH = 4  # The given vectors are of length 1, and would learn slowly.

_CHUNK = 20_000  # Examples that are packed at a time.


def _itself(word: str) -> tuple[str]:
    return (word,)


def _no_vectors(words: Sequence[str]) -> np.ndarray:
    return np.zeros((len(words), 0), np.float32)


class Lexicon(NamedTuple):
    """What is known of any word. Words that share a feature share what is learned about it."""

    features: Callable[[str], Sequence[str]] = _itself  # As many for each word; "" is none.
    vectors: Callable[[Sequence[str]], np.ndarray] = _no_vectors
    split: Split | None = None  # What made the examples' words, if they came from text.


class Design(NamedTuple):
    """Part of the stored format of models."""

    is_gated: bool = False
    is_bidirectional: bool = False


@dataclass(frozen=True, eq=False)
class Model:
    rules: tuple[Rule, ...]
    num_labels: int
    priorities: tuple[tuple[int, int], ...] = ()  # A vote for the first is one against the second.
    design: Design = field(default_factory=Design)
    lexicon: Lexicon = field(default_factory=Lexicon)
    features: tuple[str, ...] = ()  # Those that training saw.
    learned: Params | None = None

    def literals(self, rule: Rule) -> tuple[Literal, ...]:
        return literals_of(rule.text, None if rule.label == SPARE else self.lexicon.split)

    @cached_property
    def named_words(self) -> dict[str, int]:
        parts = (literal for rule in self.rules for literal in self.literals(rule))
        return number_words(word for literal in parts for word in literal.automaton.words)

    @cached_property
    def wiring(self) -> Wiring:
        parts = [(k, part) for k, rule in enumerate(self.rules) for part in self.literals(rule)]
        directions = [[part.automaton for _, part in parts]]
        if self.design.is_bidirectional:
            directions.append([*map(reverse, directions[0])])
        if sum(len(a.accepting) for automata in directions for a in automata) > MAX_TOTAL_STATES:
            raise ValueError(f"the rules need over {MAX_TOTAL_STATES} states in all: use fewer")
        effects = np.eye(self.num_labels + 1, self.num_labels)  # The last row is for `SPARE`.
        for winner, loser in self.priorities:
            effects[winner, loser] = -1
        votes = [NATS_PER_VOTE * rule.weight * effects[rule.label] for rule in self.rules]
        return Wiring(
            tuple(decompose(automata, self.named_words) for automata in directions),
            np.array([self.rules[k].beta for k, _ in parts], np.float32),
            np.array([k for k, _ in parts], np.int32),
            np.array([part.is_negated for _, part in parts]),
            np.array(votes, np.float32),
        )

    @property
    def network(self) -> Network:
        # A power of two, so that similar data sets share a compiled program.
        return Network(1 << len(self.features).bit_length(), self.design.is_gated)

    @cached_property
    def params(self) -> Params:
        return self.learned or self.zeros()

    @cached_property
    def _feature_rows(self) -> dict[str, int]:
        return {feature: row for row, feature in enumerate(self.features, start=1)}

    def zeros(self) -> Params:
        """The parameters with which the network is its rules."""
        lanes, describe = self.encode({0: [[]]})
        shapes = jax.eval_shape(self.network.init, _NO_KEY, self.wiring, describe(lanes))
        return jax.tree.map(lambda leaf: np.zeros(leaf.shape, np.float32), shapes["params"])

    def encode(self, examples: dict[int, Example]) -> tuple[Lanes, Callable[[Lanes], Batch]]:
        """The examples in lanes, and what makes the network's input from some of those."""
        found = {word: None for example in examples.values() for s in example for word in s}
        words = ["", *found]  # The separator comes first.
        symbols = np.array([symbol_of(word, self.named_words) for word in words], np.int32)
        rows = [[self._feature_rows.get(f, 0) for f in self.lexicon.features(w)] for w in words]
        features, vectors = np.array(rows, np.int32), VECTOR_LENGTH * self.lexicon.vectors(words)

        def describe(lanes: Lanes) -> Batch:
            tokens = lanes.tokens.T
            known = symbols[tokens], features[tokens], vectors[tokens]
            return Batch(*known, tokens == SEPARATOR, lanes.bounds)

        return pack(examples, {word: k for k, word in enumerate(found, start=1)}), describe

    @on_cpu_in_float64()
    def scores(self, examples: Sequence[Example]) -> np.ndarray:
        """[examples, labels], as logits."""
        scores = np.zeros((len(examples) + 1, self.num_labels))  # The last takes the empty places.
        params, wiring = jax.device_put((self.params, self.wiring))
        apply = _compiled(self.network.num_features, self.design.is_gated)
        widths = np.array([*map(width_for, examples)])
        for width in np.unique(widths):
            alike = np.flatnonzero(widths == width)
            for chunk in np.split(alike, range(_CHUNK, len(alike), _CHUNK)):
                lanes, describe = self.encode({index: examples[index] for index in chunk})
                for some in batches(lanes, np.arange(len(lanes.tokens))):
                    found = apply({"params": params}, wiring, describe(some))
                    scores[some.examples.ravel()] = found
        return scores[:-1]

    def edited(
        self, removed: Iterable[int] = (), added: Iterable[Rule] = (), new_labels: int = 0
    ) -> "Model":
        """The other rules keep what they have learned, and the added ones hold as written."""
        is_kept = ~np.isin(np.arange(len(self.rules)), [*removed])
        rules = *(rule for rule, kept in zip(self.rules, is_kept, strict=True) if kept), *added
        model = replace(self, rules=rules, num_labels=self.num_labels + new_labels, learned=None)
        if self.learned is None:
            return model
        params = flatten_dict(model.zeros())
        for path, old in flatten_dict(self.learned).items():
            owners = self._rules_of_rows(path)
            kept = old if owners is None else old[is_kept[owners]]
            params[path][*map(slice, kept.shape)] = kept
        return replace(model, learned=unflatten_dict(params))

    def _rules_of_rows(self, path: tuple[str, ...]) -> np.ndarray | None:
        """The rule that each row of a parameter belongs to, if they belong to rules."""
        factors, rule = self.wiring.directions["backwards" in " ".join(path)], self.wiring.rule
        return {
            "rule": np.arange(len(self.rules)),
            "automaton": rule,
            "slot": rule[factors.slot_owner],
            "state": rule[factors.state_owner],
        }.get(path[-1].split("_")[0])

    @property
    def written(self) -> list[int]:
        """The indices of the rules that are not spare."""
        return [k for k, rule in enumerate(self.rules) if rule.label != SPARE]


_NO_KEY = np.zeros(2, np.uint32)


@cache
def _compiled(num_features: int, is_gated: bool) -> Callable:
    """Kept on disk, since compiling takes longer than scoring thousands of texts."""
    name, network = f"rules {num_features} {is_gated}", Network(num_features, is_gated)
    return for_each_shape(network.apply, name, ["rules/network.py", "rules/factors.py"])
