"""Word vectors, from a GloVe file or from the input table of a language model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

HUB_PREFIX = "hf:"
MAX_WORDS = 100_000  # Files list the commonest words first.
MAX_SIZE = 128

_MODEL_FILES = "tokenizer.json", "model.safetensors"


@dataclass(frozen=True, eq=False)
class Vectors:
    """Part of the stored format of models."""

    table: np.ndarray  # [words or pieces of words, size], in half precision.
    words: list[str]  # One for each row, unless there is a tokenizer.
    tokenizer: str = ""  # The content of a `tokenizer.json`.

    @cached_property
    def _rows(self) -> dict[str, list[int]]:
        return {word: [row] for row, word in reversed([*enumerate(self.words)])}

    @cached_property
    def _compiled(self) -> Any:
        from tokenizers import Tokenizer

        return Tokenizer.from_str(self.tokenizer).compile()

    def __getstate__(self) -> dict[str, Any]:
        return {"table": self.table, "words": self.words, "tokenizer": self.tokenizer}

    def __call__(self, words: Sequence[str]) -> np.ndarray:
        """Of length 1, or 0 for an unknown word. That of a word in pieces is their sum."""
        if self.tokenizer:
            plainly = {"add_special_tokens": False, "padding": None}
            rows = [found.ids for found in self._compiled.encode_batch([*words], **plainly)]
        else:
            rows = [self._rows.get(word, []) for word in words]
        sums = np.array([self.table[some].sum(axis=0, dtype=np.float32) for some in rows], "f4")
        return _unit(sums.reshape(len(words), self.table.shape[1]))


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9)


def _compact(table: np.ndarray) -> np.ndarray:
    """Centred, and cut to its principal components."""
    table = _unit(table - table.mean(axis=0))
    return (table @ np.linalg.eigh(table.T @ table)[1][:, ::-1][:, :MAX_SIZE]).astype(np.float16)


def _read_glove(path: Path) -> Vectors:
    words, rows = [], list[np.ndarray]()
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(islice(file, MAX_WORDS), start=1):
            # Once the size is known, a word may hold spaces.
            cells = line.strip().rsplit(maxsplit=len(rows[0]) if rows else -1)
            is_word2vec_header = not rows and len(cells) == 2 and "".join(cells).isdigit()
            if not cells or is_word2vec_header:
                continue
            try:
                rows.append(row := np.array(cells[1:], np.float32))
                is_sound = 1 < len(row) == len(rows[0]) and np.isfinite(row).all()
            except ValueError:
                is_sound = False
            if not is_sound:
                raise ValueError(
                    f"{path}, line {number}: vectors must be UTF-8 text, with a word"
                    " and the same count of numbers on each line, and spaces between them"
                )
            words.append(cells[0].lower())
    if len(rows) < 2:
        raise ValueError(f"{path} must hold the vectors of at least two words")
    return Vectors(_compact(np.array(rows)), words)


def _read_model(source: str) -> Vectors:
    from safetensors import safe_open

    try:
        if source.startswith(HUB_PREFIX):
            from huggingface_hub import hf_hub_download

            files = [Path(hf_hub_download(source[len(HUB_PREFIX) :], f)) for f in _MODEL_FILES]
        else:
            files = [Path(source, name) for name in _MODEL_FILES]
        with safe_open(files[1], "numpy") as tensors:
            shapes = {name: tensors.get_slice(name).get_shape() for name in tensors.keys()}  # noqa: SIM118
            # The table with the most rows is that of the words.
            name = max((name for name in shapes if len(shapes[name]) == 2), key=shapes.__getitem__)
            table = tensors.get_tensor(name).astype(np.float32)
        vectors = Vectors(_compact(table), [], files[0].read_text("utf-8"))
        vectors(["word"])
    except Exception as error:  # The three libraries share no class of error.
        reason = str(error).partition("\n")[0]
        needs = " and ".join(_MODEL_FILES)
        raise ValueError(
            f"cannot take vectors from {source}, which needs {needs}: {reason}"
        ) from error
    return vectors


def read_vectors(source: str) -> Vectors:
    """From a GloVe file, a model's folder, or `hf:owner/name`: only that uses the network."""
    if source.startswith(HUB_PREFIX) or Path(source).is_dir():
        return _read_model(source)
    if not Path(source).exists():
        raise ValueError(
            f"there is no file {source}; write {HUB_PREFIX}owner/name for a hub's model"
        )
    return _read_glove(Path(source))
