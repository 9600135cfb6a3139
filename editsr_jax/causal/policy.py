"""CORL's actor and critic (Wang et al., 2021): attention over variables, then an LSTM pointer."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from editsr_jax.causal.cues import NUM_CUES, View
from editsr_jax.networks.config import Positive
from editsr_jax.networks.layers import Block, Tokens, hide
from editsr_jax.networks.model import Params, read_weights

SHIPPED_POLICY = Path(__file__).with_name("policy.msgpack")

Memory = tuple[Array, Array]  # The LSTM's.


class PolicyConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    width: Positive
    heads: Positive
    layers: Positive

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError("`width` must be a multiple of `heads`")


class Policy(nn.Module):
    config: PolicyConfig

    def setup(self) -> None:
        width, heads, layers = msgspec.structs.astuple(self.config)
        self.embed, self.norm = nn.Dense(width), nn.RMSNorm()
        self.biases = [nn.Dense(heads) for _ in range(layers)]
        self.blocks = [Block(self.config, expansion=4) for _ in range(layers)]
        self.lstm = nn.OptimizedLSTMCell(width)
        self.glimpse, self.query, self.key, self.cue = (nn.Dense(width) for _ in range(4))
        self.point = nn.Dense(1, kernel_init=nn.initializers.zeros)
        self.critic = [nn.Dense(2 * width), nn.Dense(width), nn.Dense(1)]

    def encode(self, view: View) -> tuple[Tokens, Tokens]:
        """Each variable's embedding, and its key for the pointer."""
        x = self.embed(view.nodes)
        for block, bias in zip(self.blocks, self.biases, strict=True):
            attention = jnp.moveaxis(bias(view.pairs), -1, 1) + hide(view.is_real[:, None, None])
            x = block(x, block.keys_values(x), attention)
        x = self.norm(x)
        return x, self.key(x)

    def begin(self, embeddings: Tokens, is_real: Array) -> tuple[Memory, Array]:
        """The first state is the mean embedding; each later one is that of the last choice."""
        mean = jnp.mean(embeddings, axis=1, where=is_real[..., None])
        return (jnp.zeros_like(mean), jnp.zeros_like(mean)), mean

    def remember(self, memory: Memory, state: Array) -> tuple[Memory, Array]:
        return self.lstm(memory, state)

    def choose(
        self,
        encoding: tuple[Tokens, Tokens],
        outputs: Float[Array, "batch steps width"],
        cues: Float[Array, "batch steps variables cues"],
        is_open: Bool[Array, "batch steps variables"],
    ) -> Float[Array, "batch steps variables"]:
        """The log-probability that each variable comes next."""
        embeddings, keys = encoding
        scores = jnp.einsum("bsw,bvw->bsv", self.glimpse(outputs), embeddings)
        attention = nn.softmax(scores / self.config.width**0.5 + hide(is_open))
        query = self.query(outputs + attention.astype(outputs.dtype) @ embeddings)
        hidden = jnp.tanh(keys[:, None] + query[:, :, None] + self.cue(cues))
        return nn.log_softmax(self.point(hidden)[..., 0] + hide(is_open))

    def __call__(
        self, view: View, orders: Int[Array, "batch steps"], cues: Array, is_open: Array
    ) -> tuple[Array, Float[Array, "batch steps"]]:
        """Log-probabilities and the critic's values along given orders. One view may serve all."""
        encoding = jax.tree.map(
            lambda x: jnp.broadcast_to(x, (len(orders), *x.shape[1:])), self.encode(view)
        )
        memory, first = self.begin(encoding[0], view.is_real)
        chosen = jnp.take_along_axis(encoding[0], orders[:, :-1, None], axis=1)
        unroll = nn.scan(
            Policy.remember,
            variable_broadcast="params",
            split_rngs={"params": False},
            in_axes=1,
            out_axes=1,
        )
        _, outputs = unroll(self, memory, jnp.concatenate([first[:, None], chosen], axis=1))
        values = jax.lax.stop_gradient(outputs)
        for layer in self.critic[:-1]:
            values = nn.relu(layer(values))
        return self.choose(encoding, outputs, cues, is_open), self.critic[-1](values)[..., 0]


def bound(policy: Policy, params: Params) -> Callable[..., Any]:
    return partial(policy.apply, {"params": params["policy"]})


def initial_policy(config: PolicyConfig, seed: int) -> Params:
    """It draws every order with the same chance."""
    view = View(np.zeros((1, 2, 6), "f"), np.zeros((1, 2, 2, 4), "f"), np.ones((1, 2), bool))
    episode: Any = (
        np.zeros((1, 2), "i"),
        np.zeros((1, 2, 2, NUM_CUES), "f"),
        np.ones((1, 2, 2), bool),
    )
    return {"policy": jax.jit(Policy(config).init)(jax.random.key(seed), view, *episode)["params"]}


def load_policy(path: Path = SHIPPED_POLICY) -> tuple[PolicyConfig, Params]:
    return read_weights(path, PolicyConfig)[1:]
