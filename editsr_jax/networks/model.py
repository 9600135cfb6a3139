"""The four networks together, and the file that holds their weights."""

from pathlib import Path
from typing import Any, NamedTuple

import jax
import msgspec
import numpy as np
from flax import serialization

from editsr_jax.files import write_atomically
from editsr_jax.networks.config import NetworkConfig
from editsr_jax.networks.decoder import Decoder
from editsr_jax.networks.editor import Editor
from editsr_jax.networks.encoder import Encoder
from editsr_jax.networks.tagger import Tagger

SHIPPED_WEIGHTS = Path(__file__).with_name("small.msgpack")
FORMAT_VERSION = 1

Params = dict[str, Any]  # Each network's parameters, under its name in `Networks`.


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


def save_weights(path: Path, config: NetworkConfig, params: Params) -> None:
    """Write half-precision weights."""
    content = {
        "format_version": FORMAT_VERSION,
        "config": msgspec.to_builtins(config),
        "params": jax.tree.map(lambda x: np.asarray(x, np.float16), params),
    }
    write_atomically(path, serialization.msgpack_serialize(content))


def load_weights(path: Path = SHIPPED_WEIGHTS) -> tuple[NetworkConfig, Params]:
    try:
        content = serialization.msgpack_restore(path.read_bytes())
        if (version := content["format_version"]) == FORMAT_VERSION:
            params = jax.tree.map(lambda x: x.astype(np.float32), content["params"])
            return msgspec.convert(content["config"], NetworkConfig), params
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise ValueError(f"{path} is not a whole file of weights, as train.py writes") from error
    raise ValueError(f"{path} has format version {version}: upgrade EditSR to read it")
