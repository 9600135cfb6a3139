"""`RuleClassifier`, `editsr rules` and their files, as a user meets them."""

import csv
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from flax import serialization
from safetensors.numpy import save_file
from sklearn.base import clone

from editsr_jax import RuleClassifier
from editsr_jax.app.cli import main
from editsr_jax.app.texts.files import format_rules, read_text_rules, read_texts
from editsr_jax.app.texts.vectors import read_vectors
from editsr_jax.evaluation import command

EXAMPLES = Path(__file__).parents[1] / "examples"
DATA = Path(__file__).parent / "data"
RULES = EXAMPLES / "support.rules"
_, TEXTS, LABELS = read_texts(EXAMPLES / "support.tsv")


@pytest.fixture(scope="module")
def trained():
    return RuleClassifier(RULES).fit(TEXTS, LABELS)


def test_rules_work_before_any_training():
    texts = [
        "It's BROKEN!",
        "We're out of tips.",
        "It is out of order",
        "",
        "won\u2019t start at 9 am",
    ]
    model = RuleClassifier(RULES)
    assert model.predict(texts).tolist() == ["repair", "order", "other", "other", "repair"]
    assert model.fit([], []).predict(pd.DataFrame({"text": texts})).tolist()[0] == "repair"
    assert model.classes_[model.predict_proba(texts)[:2].argmax(axis=1)].tolist() == [
        "repair",
        "order",
    ]
    assert model.predict([]).shape == (0,)


def test_ties_tokens_and_numbers_as_labels():
    rules = [(1, "$* Free $*"), (0, "$* lunch $*")]
    assert RuleClassifier(rules).predict(["free lunch", "free!", "lunch?"]).tolist() == [1, 1, 0]
    model = RuleClassifier(rules, labels=[0, 1], tokenized=True)
    assert model.predict(["free lunch", "free!", "free !"]).tolist() == [0, 0, 1]


def test_training_learns_what_the_rules_miss_and_keeps_what_they_know(trained):
    texts = ["A noise from the pump", "Running low on ethanol", "I reserve it", "The lid is stuck"]
    assert RuleClassifier(RULES).predict(texts).tolist() == ["other", "other", "booking", "repair"]
    assert trained.predict(texts).tolist() == ["repair", "order", "booking", "repair"]
    assert "noise" in trained.explain(texts[0]).learned[:2]
    again = clone(trained).fit(np.array(TEXTS), pd.Series(LABELS))
    np.testing.assert_array_equal(again.predict_proba(texts), trained.predict_proba(texts))


def test_explain_names_the_rule_and_its_words():
    (firing,) = RuleClassifier(RULES).remove_rule(0).explain("Can I come at 9 AM, please?").fired
    assert firing == ("booking", "$* (at | from) % (am | pm) $*", ["at", "9", "am"], [3, 4, 5])


def test_rules_read_back_answer_like_the_network(trained, tmp_path):
    (path := tmp_path / "back.rules").write_text(format_rules(trained.extract_rules(TEXTS)))
    assert {rule.pattern for rule in trained.rules_} < {
        r.pattern for r in read_text_rules(path).rules
    }
    assert RuleClassifier(path).score(TEXTS, trained.predict(TEXTS)) >= 0.85
    assert RuleClassifier(RULES).score(TEXTS, trained.predict(TEXTS)) < 0.6


def test_a_saved_model_is_the_same_and_takes_new_rules(trained, tmp_path):
    trained.save(path := tmp_path / "model")
    for model in RuleClassifier.load(path), pickle.loads(pickle.dumps(trained)):
        np.testing.assert_array_equal(model.predict_proba(TEXTS), trained.predict_proba(TEXTS))
    model.add_rule("safety", "$* (fire | spill) $*", 3)
    assert model.predict(["A spill in the hall", TEXTS[0]]).tolist() == ["safety", "repair"]
    assert model.rules[-1] == ("safety", "$* (fire | spill) $*", 3)


def test_the_first_stored_format_opens():
    expected = json.loads((DATA / "rules-v1.json").read_text())
    found = RuleClassifier.load(DATA / "rules-v1.model").predict_proba([*expected])
    np.testing.assert_allclose(found, [*expected.values()], atol=1e-3)


def test_damaged_and_newer_models_are_refused(tmp_path):
    content, path = (DATA / "rules-v1.model").read_bytes(), tmp_path / "model"
    parts = serialization.msgpack_restore(content)
    for written, message in [
        (content[:-9], "not a whole model"),
        (serialization.msgpack_serialize(parts | {"vectors": None}), "not a whole model"),
        (serialization.msgpack_serialize(parts | {"format_version": 99}), "upgrade"),
    ]:
        path.write_bytes(written)
        with pytest.raises(ValueError, match=message):
            RuleClassifier.load(path)


def test_vectors_let_a_similar_word_fire_a_rule(tmp_path):
    rows = dict(zip(["broken", "buy", "it"], np.eye(3), strict=True))
    rows |= {"Faulty": rows["broken"] + 0.1, "purchase": rows["buy"] + 0.1}
    (path := tmp_path / "glove.txt").write_text(
        "5 3\n" + "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in rows.items())
    )
    rules = [("other", "$*", 0.1), ("repair", "$* broken $*"), ("order", "$* buy $*")]
    model = RuleClassifier(
        rules, vectors=path, beta=0, spare_rules=0, gated=True, bidirectional=True
    )
    model.fit(["it"], ["other"])
    assert model.predict(["faulty", "purchase", "it"]).tolist() == ["repair", "order", "other"]


def test_vectors_from_a_model_sum_the_pieces_of_a_word(tmp_path):
    pieces = {"[UNK]": 0, "leak": 1, "##ing": 2}
    model = {"type": "WordPiece", "vocab": pieces, "unk_token": "[UNK]"}
    model |= {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"version": "1.0", "model": model}))
    with pytest.raises(ValueError, match=r"needs tokenizer\.json and model\.safetensors"):
        read_vectors(str(tmp_path))
    save_file({"words": np.eye(3, 4), "dense": np.ones((2, 4))}, tmp_path / "model.safetensors")
    vectors = read_vectors(str(tmp_path))
    total = vectors.table[1:].astype(float).sum(axis=0)
    found = pickle.loads(pickle.dumps(vectors))(["leaking"])[0]
    np.testing.assert_allclose(found, total / np.linalg.norm(total), atol=1e-3)


@pytest.mark.parametrize(
    ("settings", "texts", "labels", "message"),
    [
        ({"rules": []}, [], [], "at least one rule"),
        ({"rules": ["$* a $*"]}, [], [], r"must be \(label, pattern\)"),
        ({"rules": [("x", "a (b")]}, [], [], r"'a \(b' for 'x': position 3"),
        ({"rules": [("x", "a", np.nan)]}, [], [], "the weight"),
        ({"priorities": [("repair", "repairs")]}, [], [], "must name two labels"),
        ({"beta": 2}, ["a"], ["order"], "beta must be"),
        ({"vectors": "owner/name"}, ["a"], ["order"], "write hf:owner/name"),
        ({"vectors": RULES}, ["a"], ["order"], "line 1: vectors must"),
        ({}, ["a"], ["Order"], "'order' and 'Order'"),
        ({}, ["a"], [1], "written in the same way"),
        ({}, ["a"], [None], "a label must be"),
        ({}, ["a", None], ["order"] * 2, "index 1 is None"),
        ({}, "a", ["order"], "a list of texts"),
        ({}, ["a " * 10_001], ["order"], "over 10000 words"),
    ],
)
def test_bad_input_says_what_to_change(settings, texts, labels, message):
    with pytest.raises(ValueError, match=message):
        RuleClassifier(**{"rules": RULES} | settings).fit(texts, labels)


def test_rule_files_as_people_type_them(write):
    lines = ["label\tpattern", "a:b\t$* x $*", ' c [0.5] :  "#" y  # why', 'd\t"$* ""?"""', "c>d"]
    book = read_text_rules(write("\r\n".join(lines).encode("utf-16")))
    assert book == ([("a:b", "$* x $*", 1), ("c", '"#" y', 0.5), ("d", '$* "?"', 1)], [("c", "d")])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("spam: $* (free $*", r"line 2, position 10: this \( is never closed"),
        ("spam: a NOT b", "line 2, position 9: NOT must come first"),
        ("spam: a AND", "line 2, position 12: a word is missing"),
        ("spam $* free $*", "line 2: write a rule as"),
        ("spam [lots]: free", "line 2: the weight must be a number"),
        ("spam\tfree\t2", "line 2: write a weight as"),
        ("spam: $* a ${20}", "line 2: the pattern needs over 1000 states"),
        ("", "holds no rule"),
    ],
)
def test_a_bad_rule_is_reported_with_its_place(write, line, message):
    with pytest.raises(ValueError, match=message):
        read_text_rules(write(f"# Rules\n{line}\n"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", 'x\t"Hi, she said\ny\tcafé\n'),
        ("a.txt", 'Text\tLabel\r\n"Hi, she said\tx\r\n\r\ncafé\ty'),
        ("a.csv", 'id,Label,Text\n1,x,"""Hi, she said"\n2,y,café\n'),
    ],
)
def test_labelled_texts_in_lines_or_tables(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode("windows-1252"))
    assert read_texts(tmp_path / name)[1:] == (['"Hi, she said', "café"], ["x", "y"])


def test_the_commands(trained, tmp_path, capsys):
    model, texts = str(tmp_path / "model"), tmp_path / "texts.txt"
    assert main(["rules", "train", str(RULES), str(EXAMPLES / "support.tsv"), "--save", model]) == 0
    texts.write_text("=1+1 is broken\n\nRunning low on ethanol\n")
    capsys.readouterr()
    assert main(["rules", "predict", model, str(texts)]) == 0
    _, first, second = csv.reader(capsys.readouterr().out.splitlines())
    assert (first[1], first[3], second[:2]) == ("repair", "'=1+1 is broken", ["3", "order"])
    assert float(second[2]) == pytest.approx(trained.predict_proba([second[3]]).max(), abs=1e-3)
    assert main(["rules", "explain", str(RULES), "It won't start."]) == 0
    assert "it [won't] [start] ." in capsys.readouterr().out
    for save, message in (model, "holds no labels"), (str(texts), "would be overwritten"):
        assert main(["rules", "train", str(RULES), str(texts), "--save", save]) == 1
        assert message in capsys.readouterr().err


def test_the_benchmark_scores_each_method_and_resumes(tmp_path, capsys):
    (data := tmp_path / "desk").mkdir()
    for split in ("train", "dev", "test"):
        shutil.copy(EXAMPLES / "support.tsv", data / f"{split}.tsv")
    (data / "rules.tsv").write_text("repair\t$* broken $*\n")
    (data / "priorities.tsv").write_text("")
    (data / "labels.txt").write_text("other\nrepair\n")
    out = tmp_path / "out.jsonl"
    arguments = f"--shares 1 --seeds 0 --spare-rules 0 --out {out}".split()
    for _ in range(2):
        command.main(["rules", str(tmp_path), *arguments])
    results = pd.read_json(out, lines=True).set_index("method")["accuracy"]
    assert (
        len(results) == 5 and results["rules"] == 22.5
    )  # The 8 of `other`, and one that is broken.
    assert results[["tfidf", "gru", "network"]].min() > 90 and results["read-back"] > 50
    assert capsys.readouterr().out.count("Mean accuracy") == 2


def test_a_table_of_texts_is_read_as_it_is(tmp_path):
    texts, labels = ["a, b\n2\nc; 3", "12", "null"], ["None", "007", "NA"]
    frame, path = pd.DataFrame({"text": texts, "label": labels}), tmp_path / "texts.csv"
    frame.to_csv(path, index=False)
    assert read_texts(path)[1:] == (texts, labels)
    frame[["text"]].to_csv(path, index=False)
    assert read_texts(path)[1:] == (texts, None)
