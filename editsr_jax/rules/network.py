"""FA-RNN and FA-GRU (Jiang et al., EMNLP 2020), one way or both, under a soft-logic head.

Each automaton's state is a distribution, and a word moves it along the edges whose slots it fills.
While beta is 1 and the parameters are zero, the scores are exactly the rules' votes.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax.ops import segment_sum
from jaxtyping import Array, Bool, Float, Int

from editsr_jax.rules.factors import Factors

LEARNED_SIZE = 32  # Of the part of a word's vector that training supplies.
FADING = 0.8

# A name starts with what the rows belong to, and ends in "votes" if the columns are the labels.
Params = dict[str, Any]


class Wiring(NamedTuple):
    """All that the rules fix. A rule has an automaton for each of its parts."""

    directions: tuple[Factors, ...]  # Forwards, and then perhaps backwards.
    beta: Float[np.ndarray, " automata"]
    rule: Int[np.ndarray, " automata"]
    is_negated: Bool[np.ndarray, " automata"]
    votes: Float[np.ndarray, "rules labels"]  # In nats.


class Batch(NamedTuple):
    """`Lanes`, with all that is known of each word."""

    symbols: Int[np.ndarray, "width lanes"]
    features: Int[np.ndarray, "width lanes features"]  # Rows of the learned tables; 0 is none.
    vectors: Float[np.ndarray, "width lanes given"]
    is_separator: Bool[np.ndarray, "width lanes"]
    bounds: Int[np.ndarray, "lanes places sequences 2"]


class Layer(nn.Module):
    def zeros(self, name: str, *shape: int) -> Array:
        return self.param(name, nn.initializers.zeros, shape)


def _by_step(words: Array, vectors: Array) -> Array:
    """[width, vectors, lanes]. Lanes come last, so that edges gather and scatter whole rows."""
    products = words.reshape(-1, words.shape[2]) @ vectors.T
    return products.reshape(*words.shape[:2], len(vectors)).swapaxes(1, 2)


def move(factors: Factors, state: Array, filled: Array) -> Array:
    """The paper's `((h D1) * v) D2' + h W`, where W takes what the word's edges leave."""
    taken = filled[factors.slot]
    total = segment_sum(taken, factors.source, len(state))
    share = state / jnp.where(total > 1, total, 1)
    by_word = segment_sum(share[factors.source] * taken, factors.target, len(state))
    return by_word.at[factors.otherwise].add(state - share * total)


class Recurrence(Layer):
    """The automata of one direction."""

    is_backwards: bool
    is_gated: bool

    @nn.compact
    def __call__(self, factors: Factors, beta: np.ndarray, batch: Batch, words: Array) -> Array:
        """[states, sequences, examples], after each sequence."""
        (_, lanes, size), owner = words.shape, factors.state_owner
        slots, states, automata = len(factors.slot_owner), len(owner), len(beta)
        start = jnp.tile(factors.is_start[:, None].astype(words.dtype), (1, lanes))
        is_named = jnp.asarray(factors.slot_words).T
        openness = 1 - beta[factors.slot_owner, None]
        likeness = _by_step(words, self.zeros("slot_vectors", slots, size))
        thresholds, gate_inputs = self.zeros("slot_thresholds", slots, 1), None
        if self.is_gated:
            gate_vectors = self.zeros("automaton_gate_vectors", automata, 2, size)
            gate_inputs = _by_step(words, gate_vectors.reshape(-1, size))
            state_gates = self.zeros("state_gates", states, 2, 1)
            # At zero the gates do nothing, so an untrained FA-GRU is its rules too.
            strengths = jnp.clip(self.zeros("automaton_gate_strengths", automata, 2, 1), 0, 1)

        def step(state: Array, inputs: tuple) -> tuple[Array, Array]:
            symbols, likeness, gate_input, is_separator = inputs
            filled = jnp.where(is_named[symbols].T, 1, openness * nn.sigmoid(likeness - thresholds))
            if self.is_gated:
                from_state = segment_sum(state_gates * state[:, None], owner, automata)
                gates = strengths * nn.sigmoid(from_state + gate_input.reshape(from_state.shape))
                skip, reset = gates[owner].swapaxes(0, 1)
                moved = move(factors, state + reset * (start - state), filled)
                moved += skip * (state - moved)
            else:
                moved = move(factors, state, filled)
            return jnp.where(is_separator[None], start, moved), state

        # Repeating a step for its gradient is quicker than fetching what it computed from memory.
        repeatable = jax.checkpoint(step, prevent_cse=False)
        inputs = batch.symbols, likeness, gate_inputs, batch.is_separator
        _, before = jax.lax.scan(repeatable, start, inputs, reverse=self.is_backwards)
        ends = batch.bounds[..., 0 if self.is_backwards else 1]
        final = before[ends, :, jnp.arange(lanes)[:, None, None]]
        return final.reshape(-1, *final.shape[2:]).T


class Network(Layer):
    num_features: int
    is_gated: bool
    dropout: float = 0.0

    def sum_features(self, name: str, batch: Batch, size: int) -> Array:
        rows = self.zeros(name, self.num_features, size)[batch.features]
        return jnp.sum(rows * (batch.features > 0)[..., None], axis=2)

    def word_votes(self, batch: Batch, labels: int) -> Array:
        """Two automata that add up what each word says by itself: one evenly, and one with a
        weight that fades along the text, since its opening often tells most."""
        since_start = jnp.arange(len(batch.symbols)).reshape(1, 1, 1, -1) - batch.bounds[..., :1]
        is_inside = (since_start > 0) & (since_start < jnp.diff(batch.bounds))
        inside = is_inside.any(axis=2)
        shares = {
            "": inside / jnp.sqrt(jnp.maximum(inside.sum(axis=2, keepdims=True), 1)),
            "early_": jnp.where(is_inside, FADING ** (since_start - 1.0), 0).max(axis=2),
        }
        votes = []
        for kind, share in shares.items():
            said = self.sum_features(f"feature_{kind}votes", batch, labels)
            given = batch.vectors
            said += given @ self.zeros(f"vector_{kind}votes", given.shape[2], labels)
            votes.append(jnp.einsum("bpt,tbl->bpl", share.astype(said.dtype), said))
        return (votes[0] + votes[1]).reshape(-1, labels)

    @nn.compact
    def __call__(self, wiring: Wiring, batch: Batch) -> Float[Array, "examples labels"]:
        """Logits. An example matches a pattern as far as its best sequence does."""
        (rules, labels), automata = wiring.votes.shape, len(wiring.rule)
        dropout = nn.Dropout(self.dropout, deterministic=False)
        learned = self.sum_features("feature_vectors", batch, LEARNED_SIZE)
        words = dropout(jnp.concatenate([learned, batch.vectors], axis=2))
        scores, matches = self.zeros("base_votes", 1, labels) + self.word_votes(batch, labels), []
        for factors, name in zip(wiring.directions, ("forwards", "backwards"), strict=False):
            recurrence = Recurrence(name == "backwards", self.is_gated, name=name)
            final = recurrence(factors, wiring.beta, batch, words)
            accepted = final * factors.is_accepting[:, None, None]
            matches.append(segment_sum(accepted, factors.state_owner, automata).max(axis=1))
            reached = dropout(final.max(axis=1) - factors.is_start[:, None])
            scores += reached.T @ self.zeros(f"state_{name}_votes", len(final), labels)

        # Łukasiewicz's logic: NOT a is 1 - a, and AND is 1 less all that its parts fall short.
        match = sum(matches) / len(matches)
        shortfall = jnp.where(wiring.is_negated[:, None], match, 1 - match)
        holds = nn.relu(1 - segment_sum(shortfall, wiring.rule, rules))
        return scores + holds.T @ (wiring.votes + self.zeros("rule_votes", rules, labels))
