"""The scikit-learn interface to rules for texts."""

from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d

from editsr_jax.app.seeds import as_seed
from editsr_jax.app.texts.files import TextRules, WrittenRule, read_text_rules
from editsr_jax.app.texts.model import Explanation, TextModel, lexicon_for
from editsr_jax.app.texts.storage import load_text_model, save_text_model
from editsr_jax.app.texts.vectors import read_vectors
from editsr_jax.app.texts.words import split_at_spaces
from editsr_jax.rules.model import Design
from editsr_jax.rules.settings import DEFAULT_NEW_RULES, Training


class RuleClassifier(ClassifierMixin, BaseEstimator):
    """Classifies texts by rules. They work at once, and `fit` improves them from examples.

    Parameters
    ----------
    rules : list of (label, pattern) or (label, pattern, weight), or the path of a file of rules
    labels : list
        The order in which ties, and texts that match no rule, are settled. By default, the rules'.
    priorities : list of (winner, loser)
        A rule's vote for the winner is also one against the loser.
    vectors : str or path
        Word vectors: a GloVe file, a model's folder, or "hf:owner/name" to download one.
    tokenized : bool
        Split texts only at spaces. By default, punctuation is split off too.
    beta : float
        Training may let a word that a rule does not name count for up to 1 - beta of one it does.
    spare_rules : int
        How many blank rules training fills in, beside the written ones.
    gated, bidirectional : bool
        Use FA-GRU in place of FA-RNN; read each text backwards as well.
    epochs : int or None
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : array
        The labels of the rules and the examples, sorted.
    rules_ : list of (label, pattern, weight)
        The written rules, after any that were added or removed.
    """

    def __init__(
        self,
        rules: Sequence[tuple] | str | PathLike = (),
        *,
        labels: Sequence[Any] | None = None,
        priorities: Sequence[tuple[Any, Any]] | None = None,
        vectors: str | PathLike | None = None,
        tokenized: bool = False,
        beta: float = Training.beta,
        spare_rules: int = Training.spare_rules,
        gated: bool = False,
        bidirectional: bool = False,
        epochs: int | None = None,
        random_state: Any = Training.seed,
    ) -> None:
        self.rules = rules
        self.labels = labels
        self.priorities = priorities
        self.vectors = vectors
        self.tokenized = tokenized
        self.beta = beta
        self.spare_rules = spare_rules
        self.gated = gated
        self.bidirectional = bidirectional
        self.epochs = epochs
        self.random_state = random_state

    def fit(self, X: Any = (), y: Any = ()) -> Self:
        """Start from the written rules, and train on any texts `X` with their labels `y`."""
        texts, labels = _as_texts(X), column_or_1d(np.array(y, object))
        check_consistent_length(texts, labels)
        training = Training(self.beta, self.spare_rules, self.epochs, as_seed(self.random_state))
        model = self._untrained(self.vectors if texts else None)
        self.model_ = model.trained(texts, labels.tolist(), training) if texts else model
        return self

    def predict(self, X: Any) -> np.ndarray:
        model = self._model()
        return np.array(model.labels)[model.probabilities(_as_texts(X)).argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """[texts, classes], in the order of `classes_`."""
        model = self._model()
        return model.probabilities(_as_texts(X))[:, np.argsort(model.labels)]

    def explain(self, text: str) -> Explanation:
        """The label, the rules that fired with their words, and other words that support it."""
        return self._model().explain(*_as_texts([text]))

    def extract_rules(self, X: Any, max_new: int = DEFAULT_NEW_RULES) -> list[WrittenRule]:
        """Weighted rules that, by themselves, answer for texts like `X` as this classifier does."""
        return self._model().read_back(_as_texts(X), max_new)

    def add_rule(self, label: Any, pattern: str, weight: float = 1.0) -> Self:
        """It holds at once, and what was learned stays."""
        return self._adopt(self._model().edited(added=[_as_rule((label, pattern, weight))]))

    def remove_rule(self, index: int) -> Self:
        """Drop `rules_[index]` with all that it has learned. The others stay as they are."""
        if not -len(self.rules_) <= index < len(self.rules_):
            raise IndexError(f"there is no rule {index}: there are {len(self.rules_)}")
        return self._adopt(self._model().edited(removed=[index]))

    def save(self, path: str | PathLike) -> None:
        """One file, which holds any vectors too."""
        save_text_model(self._model(), Path(path))

    @classmethod
    def load(cls, path: str | PathLike) -> Self:
        """From `save` or `editsr rules train`. To `fit` it anew with vectors, name them again."""
        model = load_text_model(Path(path))
        gated, bidirectional = model.core.design
        tokenized = model.core.lexicon.split is split_at_spaces
        return cls(tokenized=tokenized, gated=gated, bidirectional=bidirectional)._adopt(model)

    @property
    def classes_(self) -> np.ndarray:
        return np.sort(self._model().labels)

    @property
    def rules_(self) -> list[WrittenRule]:
        return self._model().rules

    def _model(self) -> TextModel:
        return self.model_ if hasattr(self, "model_") else self._untrained(None)

    def _untrained(self, vectors: str | PathLike | None) -> TextModel:
        if isinstance(self.rules, str | PathLike):
            book = read_text_rules(Path(self.rules))
        else:
            book = TextRules([*map(_as_rule, self.rules)], [])
        book.priorities.extend(self.priorities or ())
        labels = [] if self.labels is None else [*self.labels]
        lexicon = lexicon_for(self.tokenized, read_vectors(fspath(vectors)) if vectors else None)
        design = Design(bool(self.gated), bool(self.bidirectional))
        return TextModel.from_rules(book, labels, design, lexicon)

    def _adopt(self, model: TextModel) -> Self:
        """The parameters follow, so that a later `fit` starts from the same rules."""
        self.model_, self.rules, self.labels = model, model.rules, model.labels
        self.priorities = [(model.labels[a], model.labels[b]) for a, b in model.core.priorities]
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.string, tags.input_tags.two_d_array = False, True, False
        return tags


def _as_rule(rule: Any) -> WrittenRule:
    if isinstance(rule, tuple | list) and len(rule) in (2, 3) and isinstance(rule[1], str):
        return WrittenRule(*rule)
    raise ValueError(f"a rule must be (label, pattern) or (label, pattern, weight), not {rule!r}")


def _as_texts(X: Any) -> list[str]:
    if isinstance(X, str):
        raise ValueError("give a list of texts, not one text")
    texts = np.array(X if hasattr(X, "shape") else [*X], object)
    if texts.shape[1:] not in ((), (1,)):
        raise ValueError(f"give one column of texts, not a table of shape {texts.shape}")
    for index, text in enumerate(texts.flat):
        if not isinstance(text, str):
            raise ValueError(f"each text must be a str, but that at index {index} is {text!r}")
    return texts.ravel().tolist()
