"""The four networks together, and the file that holds their weights."""

from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
import msgspec
import numpy as np
from flax import serialization
from flax.traverse_util import flatten_dict, unflatten_dict

from editsr_jax.files import read_stored, write_atomically
from editsr_jax.networks.config import NetworkConfig
from editsr_jax.networks.decoder import Decoder
from editsr_jax.networks.editor import Editor
from editsr_jax.networks.encoder import Encoder
from editsr_jax.networks.features import describe, stack_features
from editsr_jax.networks.symptoms import no_symptoms
from editsr_jax.networks.tagger import Tagger
from editsr_jax.trees.node import leaf
from editsr_jax.trees.packing import pack

SHIPPED_WEIGHTS = Path(__file__).with_name("small.msgpack")
FORMAT_VERSION = 2

Params = dict[str, Any]  # Each network's parameters, under its name in `Networks`.
Config = TypeVar("Config", bound=msgspec.Struct)


class Networks(NamedTuple):
    encoder: Encoder
    decoder: Decoder
    tagger: Tagger
    editor: Editor


def build(config: NetworkConfig) -> Networks:
    return Networks(
        Encoder(config),
        Decoder(config, config.decoder_layers),
        Tagger(config),
        Editor(config, config.editor_layers),
    )


def initial_params(config: NetworkConfig, seed: int) -> Params:
    networks, column, choice = build(config), np.ones(1), np.zeros(1, np.int32)
    features, tree = stack_features([describe(column[:, None], column)]), pack([leaf(1.0)], 2)

    @jax.jit
    def initialize(keys: jax.Array) -> Params:
        encoding, encoder = networks.encoder.init_with_output(keys[0], features)
        decoder = networks.decoder.init(keys[1], encoding, tree)
        tags, tagger = networks.tagger.init_with_output(keys[2], encoding, tree, no_symptoms(tree))
        editor = networks.editor.init(keys[3], tags, choice, choice, tree)
        variables = zip(Networks._fields, (encoder, decoder, tagger, editor), strict=True)
        return {name: network["params"] for name, network in variables}

    return initialize(jax.random.split(jax.random.key(seed), len(networks)))


def save_weights(path: Path, config: msgspec.Struct, params: Params) -> None:
    """Write half-precision weights."""
    content = {
        "format_version": FORMAT_VERSION,
        "config": msgspec.to_builtins(config),
        "params": jax.tree.map(lambda x: np.asarray(x, np.float16), params),
    }
    write_atomically(path, serialization.msgpack_serialize(content))


def read_weights(path: Path, kind: type[Config]) -> tuple[int, Config, Params]:
    """The format version, the sizes and the parameters."""

    def restored(content: dict[str, Any]) -> tuple[int, Config, Params]:
        params = jax.tree.map(lambda x: x.astype(np.float32), content["params"])
        return content["format_version"], msgspec.convert(content["config"], kind), params

    what = "file of weights, as train.py writes for these networks"
    return read_stored(path, what, serialization.msgpack_restore, restored, FORMAT_VERSION, 10_000)


def load_weights(path: Path = SHIPPED_WEIGHTS) -> tuple[NetworkConfig, Params]:
    version, config, params = read_weights(path, NetworkConfig)
    if version < FORMAT_VERSION:  # The layers added since then start silent.
        fresh = flatten_dict(jax.device_get(initial_params(config, 0)))
        params = unflatten_dict(fresh | flatten_dict(params))
    return config, params
