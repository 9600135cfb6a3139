"""The file that holds a classifier of texts, with its vectors: MessagePack, and never a pickle."""

from pathlib import Path
from typing import Any

import jax
import msgspec
import numpy as np
from flax import serialization

from editsr_jax.app.texts.model import TextModel, lexicon_for
from editsr_jax.app.texts.vectors import Vectors
from editsr_jax.app.texts.words import split_at_spaces
from editsr_jax.files import read_stored, write_atomically
from editsr_jax.rules.logic import SPARE, Rule
from editsr_jax.rules.model import Design, Model

FORMAT_VERSION = 1


class _Description(msgspec.Struct):
    labels: list[str | bool | int | float]
    rules: tuple[Rule, ...]
    priorities: tuple[tuple[int, int], ...]
    design: Design
    is_tokenized: bool
    features: tuple[str, ...]
    vector_words: list[str]
    tokenizer: str


def save_text_model(model: TextModel, path: Path) -> None:
    core, lexicon = model.core, model.core.lexicon
    vectors = lexicon.vectors if isinstance(lexicon.vectors, Vectors) else None
    description = _Description(
        *(model.labels, core.rules, core.priorities, core.design),
        *(lexicon.split is split_at_spaces, core.features),
        *((vectors.words, vectors.tokenizer) if vectors else ([], "")),
    )
    content = {
        "format_version": FORMAT_VERSION,
        "description": msgspec.json.encode(description),
        "learned": core.learned,
        "vectors": vectors and vectors.table,
    }
    write_atomically(path, serialization.msgpack_serialize(content))


def _restored(content: dict[str, Any]) -> TextModel:
    said = msgspec.json.decode(content["description"], type=_Description)
    table, count = content["vectors"], len(said.labels)
    vectors = None if table is None else Vectors(table, said.vector_words, said.tokenizer)
    lexicon, learned = lexicon_for(said.is_tokenized, vectors), content["learned"]
    core = Model(said.rules, count, said.priorities, said.design, lexicon, said.features, learned)
    fits = jax.tree.map(
        lambda a, b: a.shape == b.shape and np.isfinite(b).all(), core.zeros(), core.params
    )
    if not (jax.tree.all(fits) and all(SPARE <= rule.label < count for rule in said.rules)):
        raise ValueError("the parameters do not fit the rules")
    return TextModel(said.labels, core)


def load_text_model(path: Path) -> TextModel:
    what = "model, as `editsr rules train` writes"
    return read_stored(path, what, serialization.msgpack_restore, _restored, FORMAT_VERSION)
