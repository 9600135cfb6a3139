"""The options of `editsr rules`."""

import argparse
from pathlib import Path

from editsr_jax.rules.settings import DEFAULT_EPOCHS, DEFAULT_NEW_RULES, Training


def add_training_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the network").add_argument
    add("--vectors", help="a GloVe file, a model's folder, or hf:owner/name to download one")
    unnamed = "a word that a rule does not name counts for up to 1 - BETA (default: %(default)s)"
    add("--beta", type=float, default=Training.beta, help=unnamed)
    blank = "blank rules for training to fill in (default: %(default)s)"
    add("--spare-rules", type=int, default=Training.spare_rules, metavar="N", help=blank)
    add("--gated", action="store_true", help="FA-GRU in place of FA-RNN")
    add("--bidirectional", action="store_true", help="read each text backwards as well")
    add("--epochs", type=int, help=f"default: {DEFAULT_EPOCHS}, and fewer for very many texts")


def _add_texts(parser: argparse.ArgumentParser, nargs: str | None = None) -> None:
    kinds = "lines of text, or of label, tab, text; or a table with named columns; - for input"
    parser.add_argument("texts", type=Path, nargs=nargs, help=kinds)
    add = parser.add_argument_group("tables").add_argument
    add("--text", metavar="COLUMN", help="default: text")
    add("--label", metavar="COLUMN", help="default: label")
    add("--sheet", help="of a workbook; default: the first")


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.description = "Classify texts by rules, which work at once and improve with examples."
    actions = parser.add_subparsers(dest="action", required=True)
    train = actions.add_parser("train", help="improve rules from labelled texts")
    predict = actions.add_parser("predict", help="label texts, and print CSV")
    explain = actions.add_parser("explain", help="show which rules fire, on which words")
    extract = actions.add_parser("extract", help="print a trained model as weighted rules")
    for name, action in actions.choices.items():
        action.set_defaults(run=f"editsr_jax.app.texts.commands:{name}")

    train.add_argument("rules", type=Path, help="one a line, as `label: pattern`")
    _add_texts(train, "?")
    add = train.add_argument
    add("--save", type=Path, required=True, metavar="MODEL")
    add("--labels", nargs="+", default=[], help="the order that settles ties; default: the rules'")
    add("--tokenized", action="store_true", help="split texts only at spaces")
    add("--seed", type=int, default=Training.seed, help="default: %(default)s")
    add_training_options(train)

    for action in (predict, explain, extract):
        action.add_argument("model", type=Path, help="from train, or just a file of rules")
    _add_texts(predict)
    explain.add_argument("text", nargs="+", help="each in quotes")
    _add_texts(extract)
    most = "the most rules to add to the written ones (default: %(default)s)"
    extract.add_argument("--max-new", type=int, default=DEFAULT_NEW_RULES, metavar="N", help=most)
