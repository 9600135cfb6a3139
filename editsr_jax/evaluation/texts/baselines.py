"""What the same labels give without rules. Each baseline is tuned on the dev split at every run."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn
from jaxtyping import Array
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

_GRU_SIZE = 64
_GRU_WORDS = 32
_GRU_BATCH = 32
_GRU_CHECKS = 15


class Split(NamedTuple):
    texts: list[str]
    labels: list[str]

    def accuracy(self, predicted: Any) -> float:
        return float(100 * np.mean(np.array(self.labels) == predicted))


def tfidf(train: Split, dev: Split, test: Split) -> float:
    """Logistic regression on words, or on words and pairs, with the better penalty."""
    if len({*train.labels}) == 1:
        return test.accuracy(train.labels[0])
    outcomes = []
    for longest, strength in product((1, 2), (1, 10, 100, 1000)):
        terms = TfidfVectorizer(ngram_range=(1, longest), sublinear_tf=True)
        model = LogisticRegression(C=strength, max_iter=300)
        model.fit(terms.fit_transform(train.texts), train.labels)
        outcomes.append([s.accuracy(model.predict(terms.transform(s.texts))) for s in (dev, test)])
    return max(outcomes, key=lambda outcome: outcome[0])[1]


class _GRU(nn.Module):
    """Learned vectors beside any given ones, a GRU, and the most that each unit reaches."""

    num_words: int
    num_labels: int

    @nn.compact
    def __call__(self, words: Array, vectors: Array) -> Array:
        dropout = nn.Dropout(0.3, deterministic=not self.has_rng("dropout"))
        learned = nn.Embed(self.num_words, _GRU_SIZE)(words)
        states = nn.RNN(nn.GRUCell(_GRU_SIZE))(dropout(jnp.concatenate([learned, vectors], axis=2)))
        pooled = jnp.where(words[..., None] > 0, jnp.asarray(states), -1).max(axis=1)
        return nn.Dense(self.num_labels)(dropout(pooled))


_ADAM = optax.adam(0.005)
_init = jax.jit(_GRU.init, static_argnums=0)
_apply = jax.jit(_GRU.apply, static_argnums=0)


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def _step(network: _GRU, state: tuple, inputs: tuple, labels: Array, key: Array) -> tuple:
    def loss(params: Any) -> Array:
        scores = network.apply(params, *inputs, rngs={"dropout": key})
        return optax.softmax_cross_entropy_with_integer_labels(scores, labels).mean()

    updates, moments = _ADAM.update(jax.grad(loss)(state[0]), state[1])
    return optax.apply_updates(state[0], updates), moments


def gru(train: Split, dev: Split, test: Split, vectors: Callable, seed: int) -> float:
    """Trained for 8 epochs, or 150 steps if that is more, and stopped where it does best on dev."""
    rng, names = np.random.default_rng(seed), sorted({*train.labels, *dev.labels})
    known = dict.fromkeys(word for text in train.texts for word in text.split())
    numbers = {word: number for number, word in enumerate(known, start=2)}  # 0 pads; 1 is unknown.

    def encode(split: Split) -> tuple[np.ndarray, np.ndarray]:
        rows = [[*text.split(), *[""] * _GRU_WORDS][:_GRU_WORDS] for text in split.texts]
        words, places = np.unique(np.array(rows, object), return_inverse=True)
        ids = np.array([numbers.get(word, bool(word)) for word in words], np.int32)
        return ids[places], vectors(words)[places]

    (words, given), labels = encode(train), np.searchsorted(names, train.labels)
    held_out = [(split, encode(split)) for split in (dev, test)]
    network = _GRU(max(1 << (len(known) + 2).bit_length(), 4096), len(names))
    params = _init(network, jax.random.key(seed), words[:1], given[:1])
    state, outcomes = (params, _ADAM.init(params)), []
    steps = max(8 * len(labels) // _GRU_BATCH, 150) // _GRU_CHECKS
    for _ in range(_GRU_CHECKS):
        for rows in np.resize(rng.permutation(len(labels)), (steps, _GRU_BATCH)):
            seen = np.where(
                rng.random(words[rows].shape) < 0.1, words[rows].clip(0, 1), words[rows]
            )
            key = rng.integers(2**32, size=2, dtype=np.uint32)
            state = _step(network, state, (seen, given[rows]), labels[rows], key)
        best = [np.argmax(np.asarray(_apply(network, state[0], *x)), axis=1) for _, x in held_out]
        outcomes.append(
            [s.accuracy(np.take(names, b)) for s, b in zip((dev, test), best, strict=True)]
        )
    return max(outcomes, key=lambda outcome: outcome[0])[1]
