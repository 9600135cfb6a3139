"""The trials of `evaluate.py rules`, and their table."""

import time
from argparse import Namespace
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd
from rich.console import Console

from editsr_jax.app.reading.text import read_lines
from editsr_jax.app.texts.estimator import RuleClassifier
from editsr_jax.app.texts.files import read_text_rules, read_texts
from editsr_jax.app.texts.vectors import read_vectors
from editsr_jax.evaluation.ledger import Ledger
from editsr_jax.evaluation.texts.baselines import Split, gru, tfidf
from editsr_jax.rules.model import VECTOR_LENGTH, Lexicon

_SETTINGS = "vectors", "beta", "spare_rules", "gated", "bidirectional", "epochs"


class Trial(NamedTuple):
    data: Path
    share: float
    seed: int
    split: str
    settings: tuple[tuple[str, Any], ...]


class Result(msgspec.Struct):
    trial: str
    data: str
    share: float
    method: str
    accuracy: float
    seconds: float


def _split(data: Path, name: str) -> Split:
    found = read_texts(data / f"{name}.tsv")
    if not found.labels:
        raise ValueError(f"{data / name}.tsv needs a label and a tab before each text")
    return Split(found.texts, found.labels)


def _training_split(trial: Trial) -> Split:
    whole = _split(trial.data, "train")
    count = max(int(trial.share * len(whole.texts)), 1)
    rows = np.random.default_rng(trial.seed).permutation(len(whole.texts))[:count]
    return Split(*([part[row] for row in rows] for part in whole))


def _classifier(trial: Trial) -> RuleClassifier:
    pairs = (line.split("\t") for line in read_lines(trial.data / "priorities.tsv").values())
    return RuleClassifier(
        read_text_rules(trial.data / "rules.tsv").rules,
        labels=[*read_lines(trial.data / "labels.txt").values()],
        priorities=[(winner, loser) for winner, loser in pairs],
        tokenized=True,
        random_state=trial.seed,
        **dict(trial.settings),
    )


@lru_cache(maxsize=1)
def _trained(trial: Trial) -> RuleClassifier:
    return _classifier(trial).fit(*_training_split(trial))


def _accuracy(trial: Trial, method: str) -> float:
    train, dev, scored = (
        _training_split(trial),
        *(_split(trial.data, s) for s in ("dev", trial.split)),
    )
    if method == "tfidf":
        return tfidf(train, dev, scored)
    if method == "gru":
        source = dict(trial.settings)["vectors"]
        vectors = read_vectors(source) if source else Lexicon().vectors
        return gru(train, dev, scored, lambda words: VECTOR_LENGTH * vectors(words), trial.seed)
    model = _classifier(trial) if method == "rules" else _trained(trial)
    if method == "read-back":
        model = RuleClassifier(model.extract_rules(train.texts), tokenized=True)
    return scored.accuracy(model.predict(scored.texts))


def _plan(options: Namespace) -> Iterator[tuple[Trial, str]]:
    folders = sorted(path.parent for path in options.folder.glob("*/rules.tsv"))
    if not (folders := [f for f in folders if not options.only or f.name in options.only]):
        raise ValueError(f"no folder in {options.folder} that is selected holds a rules.tsv")
    if not all(0 < share <= 1 for share in options.shares):
        raise ValueError("each share must be above 0, and at most 1")
    settings = tuple((name, getattr(options, name)) for name in _SETTINGS)
    for data in folders:
        if "rules" in options.methods:
            yield Trial(data, 0, 0, options.split, settings), "rules"
        for share, seed, method in product(options.shares, options.seeds, options.methods):
            if method != "rules" and (method != "read-back" or share == 1):
                yield Trial(data, float(share), seed, options.split, settings), method


def run_benchmark(options: Namespace, console: Console) -> None:
    ledger, results = Ledger(options.out, Result), []
    for trial, method in _plan(options):
        if (key := repr((trial.data.name, *trial[1:], method))) not in ledger.results:
            start, accuracy = time.process_time(), _accuracy(trial, method)
            seconds = time.process_time() - start
            ledger.add(Result(key, trial.data.name, trial.share, method, accuracy, seconds))
            console.print(
                f"{trial.data.name} {trial.share:.0%} {method}: {accuracy:.2f}, {seconds:.1f} s"
            )
        results.append(msgspec.structs.asdict(ledger.results[key]))
    groups = pd.DataFrame(results).groupby(["share", "method", "data"], sort=False)
    console.print(f"Mean accuracy on {options.split}, by the share of the labels")
    console.print(groups["accuracy"].mean().unstack().round(2).to_string(), soft_wrap=True)
    console.print("Longest trial in processor seconds, with any compiling")
    console.print(groups["seconds"].max().unstack().round(1).to_string(), soft_wrap=True)
