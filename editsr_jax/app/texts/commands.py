"""What each `editsr rules` command does. A bad file is reported before JAX is imported."""

import csv
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from editsr_jax.app.output.spreadsheets import as_cell
from editsr_jax.app.texts.files import Texts, format_rules, read_text_rules, read_texts
from editsr_jax.app.texts.vectors import read_vectors
from editsr_jax.files import check_outputs
from editsr_jax.rules.settings import Training

if TYPE_CHECKING:
    from editsr_jax.app.texts.model import TextModel


def _texts(options: Namespace) -> Texts:
    found = read_texts(options.texts, options.text, options.label, options.sheet)
    if not found.texts:
        raise ValueError(f"{options.texts} holds no texts")
    return found


def _examples(options: Namespace) -> tuple[Sequence[str], Sequence[str]]:
    found = _texts(options)
    pairs = [pair for pair in zip(found.texts, found.labels or (), strict=False) if all(pair)]
    if not pairs:
        advice = "put a label and a tab before each text, or name the column with --label"
        raise ValueError(f"{options.texts} holds no labels: {advice}")
    if left_out := len(found.texts) - len(pairs):
        print(f"Left out {left_out} rows, which lack a text or a label.", file=sys.stderr)
    return [text for text, _ in pairs], [label for _, label in pairs]


def _model(path: Path) -> "TextModel":
    with path.open("rb") as file:
        is_saved = b"\x80" <= file.read(1) <= b"\x8f"  # A MessagePack map; no UTF-8 starts so.
    book = None if is_saved else read_text_rules(path)

    from editsr_jax.app.texts.model import TextModel, lexicon_for
    from editsr_jax.app.texts.storage import load_text_model
    from editsr_jax.rules.model import Design

    if book is None:
        return load_text_model(path)
    return TextModel.from_rules(book, [], Design(), lexicon_for(False, None))


def train(options: Namespace) -> None:
    training = Training(options.beta, options.spare_rules, options.epochs, options.seed)
    check_outputs(
        [options.rules, options.texts, options.vectors and Path(options.vectors)], [options.save]
    )
    book, examples = read_text_rules(options.rules), options.texts and _examples(options)
    vectors = read_vectors(options.vectors) if options.vectors and examples else None

    from editsr_jax.app.texts.model import TextModel, lexicon_for
    from editsr_jax.app.texts.storage import save_text_model
    from editsr_jax.rules.model import Design

    design = Design(options.gated, options.bidirectional)
    model = TextModel.from_rules(
        book, options.labels, design, lexicon_for(options.tokenized, vectors)
    )
    model = model.trained(*examples, training) if examples else model
    save_text_model(model, options.save)
    trained = f"trained on {len(examples[0])} texts" if examples else "untrained"
    print(f"Saved {len(book.rules)} rules for {len(model.labels)} labels, {trained}.")


def predict(options: Namespace) -> None:
    found, model = _texts(options), _model(options.model)
    probabilities = model.probabilities(found.texts)
    labels = [str(model.labels[best]) for best in probabilities.argmax(axis=1)]
    shares = [f"{share:.3f}" for share in probabilities.max(axis=1)]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["line", "label", "probability", "text"])
    cells = found.lines, map(as_cell, labels), shares, map(as_cell, found.texts)
    writer.writerows(zip(*cells, strict=True))
    if hits := [a == b for a, b in zip(found.labels or (), labels, strict=False) if a]:
        share = sum(hits) / len(hits)
        print(f"{sum(hits)} of {len(hits)} ({share:.1%}) agree with the file.", file=sys.stderr)


def explain(options: Namespace) -> None:
    model = _model(options.model)
    for text in options.text:
        found = model.explain(text)
        print(f"{found.label} ({found.probability:.0%}): {text}")
        for firing in found.fired:
            marked = (f"[{w}]" if k in firing.positions else w for k, w in enumerate(found.words))
            print(f"  {firing.label}: {firing.pattern}\n    {' '.join(marked)}")
        if not found.fired:
            print("  No rule fired.")
        if found.learned:
            print(f"  Learned from examples: {', '.join(found.learned)}")


def extract(options: Namespace) -> None:
    found, model = _texts(options), _model(options.model)
    print(format_rules(model.read_back(found.texts, options.max_new)), end="")
