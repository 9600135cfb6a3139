"""A classifier of texts: the core's model with the user's labels, words and vectors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from editsr_jax.app.texts.files import TextRules, WrittenRule
from editsr_jax.app.texts.vectors import Vectors
from editsr_jax.app.texts.words import spelling, split_at_spaces, split_off_punctuation
from editsr_jax.rules.lanes import width_for
from editsr_jax.rules.logic import Rule, fired_words
from editsr_jax.rules.model import Design, Lexicon, Model
from editsr_jax.rules.settings import Training

MAX_WORDS = 10_000  # In a text.
MAX_LABELS = 1000
MAX_WEIGHT = 1000

_TRAINED_WORDS = 510  # Also as many as `explain` tries leaving out.


class Firing(NamedTuple):
    label: Any
    pattern: str
    words: list[str]  # Those that the pattern names, in their order.
    positions: list[int]


class Explanation(NamedTuple):
    label: Any
    probability: float
    words: list[str]
    fired: list[Firing]  # The written rules that hold.
    learned: list[str]  # Other words that support the label, the strongest first.


def lexicon_for(is_tokenized: bool, vectors: Vectors | None) -> Lexicon:
    lexicon = Lexicon(spelling, split=split_at_spaces if is_tokenized else split_off_punctuation)
    return lexicon._replace(vectors=vectors) if vectors else lexicon


def _joined(known: Sequence[Any], more: Iterable[Any]) -> list[Any]:
    """In the order of first mention. Two spellings of one label are surely a slip."""
    labels = [x.item() if isinstance(x, np.generic) else x for x in dict.fromkeys([*known, *more])]
    if len(labels) > MAX_LABELS:
        raise ValueError(f"there are over {MAX_LABELS} labels: are texts and labels swapped?")
    spellings: dict[str, Any] = {}
    for label in labels:
        if not (isinstance(label, str | int | float) and label == label and label != ""):
            raise ValueError(f"a label must be a text or a number, not {label!r}")
        other = spellings.setdefault(str(label).strip().casefold(), label)
        if other != label or isinstance(label, str) != isinstance(labels[0], str):
            other = labels[0] if other == label else other
            raise ValueError(f"the labels {other!r} and {label!r} must be written in the same way")
    return labels


@dataclass(frozen=True, eq=False)
class TextModel:
    labels: list[Any]  # A tie goes to the earliest.
    core: Model

    @classmethod
    def from_rules(
        cls, book: TextRules, labels: Sequence[Any], design: Design, lexicon: Lexicon
    ) -> "TextModel":
        if not book.rules:
            raise ValueError("give at least one rule, as (label, pattern)")
        labels = _joined([], labels)
        model = cls(labels, Model((), len(labels), design=design, lexicon=lexicon))
        model = model.edited(added=book.rules)
        for winner, loser in book.priorities:
            if winner == loser or not {winner, loser} <= {*model.labels}:
                raise ValueError(f"the priority {winner} > {loser} must name two labels of rules")
        pairs = tuple((model.labels.index(a), model.labels.index(b)) for a, b in book.priorities)
        return replace(model, core=replace(model.core, priorities=pairs))

    @property
    def rules(self) -> list[WrittenRule]:
        written = (self.core.rules[k] for k in self.core.written)
        return [WrittenRule(self.labels[rule.label], rule.text, rule.weight) for rule in written]

    def edited(self, removed: Iterable[int] = (), added: Sequence[WrittenRule] = ()) -> "TextModel":
        """`removed` are indices into `rules`."""
        labels, new = _joined(self.labels, (rule.label for rule in added)), list[Rule]()
        for label, pattern, weight in added:
            try:
                if not (isinstance(weight, Real) and abs(weight) <= MAX_WEIGHT):
                    raise ValueError(f"the weight must be from -{MAX_WEIGHT} to {MAX_WEIGHT}")
                new.append(Rule(labels.index(label), pattern, float(weight)))
                self.core.literals(new[-1])
            except ValueError as error:
                raise ValueError(f"the rule {pattern[:60]!r} for {label!r}: {error}") from None
        gone = {self.core.written[index] for index in removed}
        if len(gone) == len(self.core.written) + len(new):
            raise ValueError("a model needs at least one rule")
        return TextModel(labels, self.core.edited(gone, new, len(labels) - len(self.labels)))

    def words(self, texts: Iterable[str]) -> list[list[str]]:
        assert self.core.lexicon.split
        found = [*map(self.core.lexicon.split, texts)]
        for number in (n for n, words in enumerate(found, start=1) if len(words) > MAX_WORDS):
            raise ValueError(f"text {number} has over {MAX_WORDS} words: cut it into parts")
        return found

    def trained(
        self, texts: Sequence[str], labels: Sequence[Any], training: Training
    ) -> "TextModel":
        from editsr_jax.rules.training import train

        names, sequences = _joined(self.labels, labels), self.words(texts)
        numbers = {name: number for number, name in enumerate(names)}
        # A few long texts must not widen every lane.
        typical = sorted(sequences, key=len)[len(sequences) * 95 // 100][:_TRAINED_WORDS]
        examples = [[words[: width_for([typical]) - 2]] for words in sequences]
        core = replace(self.core, num_labels=len(names))
        return TextModel(names, train(core, examples, [numbers[x] for x in labels], training))

    def probabilities(self, texts: Iterable[str]) -> np.ndarray:
        """[texts, labels]"""
        return _softmax(self.core.scores([[words] for words in self.words(texts)]))

    def explain(self, text: str) -> Explanation:
        (words,) = self.words([text])
        tried = range(min(len(words), _TRAINED_WORDS) if self.core.learned else 0)
        scores = self.core.scores([[words], *([words[:k] + words[k + 1 :]] for k in tried)])
        best, fired = scores[0].argmax(), []
        for rule in (self.core.rules[k] for k in self.core.written):
            if (at := fired_words(self.core.literals(rule), words)) is not None:
                fired.append(Firing(self.labels[rule.label], rule.text, [words[k] for k in at], at))
        leads = scores[:, best] - scores.mean(axis=1)
        losses, named = leads[0] - leads[1:], {k for firing in fired for k in firing.positions}
        learned = [words[k] for k in np.argsort(-losses) if losses[k] > 0.25 and k not in named]
        probability = float(_softmax(scores)[0, best])
        return Explanation(self.labels[best], probability, words, fired, learned[:5])

    def read_back(self, texts: Iterable[str], max_new: int) -> list[WrittenRule]:
        from editsr_jax.rules.extraction import extract, with_variations

        if not (sequences := self.words(texts)) or max_new < 0:
            raise ValueError("reading rules back needs some texts, and a count of 0 or more")
        found = extract(self.core, [[words] for words in with_variations(sequences)], max_new)
        return [WrittenRule(self.labels[r.label], r.text, round(r.weight, 3)) for r in found]


def _softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
