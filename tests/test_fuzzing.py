"""Whatever our parsers are given, they give a result that works, or one line that says why not."""

import copy
import json
import os
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from flax import serialization
from hypothesis import given, settings
from hypothesis import strategies as st
from searching import uniform

from editsr_jax import EditSRRegressor, RuleClassifier
from editsr_jax.app.formula_preferences import _paths
from editsr_jax.app.output.formats import FORMATS
from editsr_jax.app.reading.tables import Roles, read_measurements
from editsr_jax.app.texts.files import format_rules, read_text_rules

DATA = Path(__file__).parent / "data"
X = pd.DataFrame(uniform(30, 2), columns=["a", "flow rate"])

# FUZZ=50 tries fifty times as many.
fuzz = settings(max_examples=100 * int(os.getenv("FUZZ", "1")))

pytestmark = pytest.mark.filterwarnings("ignore:Left out")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "file"


@contextmanager
def working_or_refused():
    try:
        yield
    except ValueError as error:
        frame = error.__traceback__
        while frame.tb_next:
            frame = frame.tb_next
        assert "editsr_jax" in frame.tb_frame.f_code.co_filename, f"a library refused it: {error}"
        assert "\n" not in str(error)


def pieces(*words):
    return st.lists(st.sampled_from(words), max_size=10).map("".join)


def nested(leaves, *forms):
    def grow(parts):
        return st.builds(str.format, st.sampled_from(forms), parts, parts)

    return st.recursive(st.sampled_from(leaves), grow, max_leaves=6)


def slipped(texts, *slips):
    """Mostly well formed, but often with something typed over a part."""

    def slip(text, at, width, new):
        at %= len(text) + 1
        return text[:at] + new + text[at + width :]

    typos = st.builds(slip, texts, st.integers(0, 400), st.integers(0, 2), pieces(*slips))
    return texts | typos


FORMULAS = slipped(
    nested(
        ["a", "flow rate", "k", "?", "0", "1", "2", "-1", "0.5", "1e308", "1e-320", "1e999", "pi"],
        *("({} + {})", "({} - {})", "{}*{}", "{}/{}", "({})^({})", "sqrt({})", "exp({})"),
        *("log({})", "asin({})", "atan({})", "abs({})", "cosh({})", "tan({})"),
    ),
    *"()`=,.[]'\"\\\n\0²\N{GREEK SMALL LETTER PI}é_j",
    *("True", "lambda", "import ", "9" * 330, "**", "__class__"),
)
PATTERNS = slipped(
    nested(
        ["$*", "$", "a", '"flow rate"', "exp", "add", "div", "sin", "%", "&", "EOS"],
        *("{} {}", "{} {}", "({} | {})", "({})*", "({})?", "({}){{2,3}}", "{} AND NOT {}"),
    ),
    *"(){}|*+?\"'`\\#:>[]\t\0,9 ",
)


@fuzz
@given(FORMULAS)
def test_guesses(text):
    with working_or_refused():
        model = EditSRRegressor(guesses=text, max_evals=1, n_jobs=1).fit(X, X.a**2)
        assert np.isfinite(model.predict(X)).all() and model.summary()


@fuzz
@given(FORMULAS)
def test_accepted_formulas(text):
    with working_or_refused():
        assert all(path and isinstance(path[-1], str) for path in _paths(text))


@fuzz
@given(st.sampled_from(["forbid", "require", "prefer", "avoid 2", "prefer 1e9", ""]), PATTERNS)
def test_rules_about_formulas(keyword, pattern):
    with working_or_refused():
        model = EditSRRegressor(rules=f"{keyword} {pattern}", max_evals=1, n_jobs=1)
        assert np.isfinite(model.fit(X, X.a**2).predict(X)).all()


@fuzz
@given(slipped(PATTERNS.map("up [2]: {}\nup > down\ndown: $*".format), *":>[]\t\n#nan"))
def test_a_file_of_rules_for_texts_reads_back_as_it_was_read(scratch, text):
    scratch.write_text(text, "utf-8")
    with working_or_refused():
        rules = read_text_rules(scratch).rules
        scratch.write_text(format_rules(rules), "utf-8")
        assert [rule.pattern for rule in read_text_rules(scratch).rules] == [r[1] for r in rules]


@fuzz
@given(slipped(st.just("x,z [m],y\n1.5,2,3\n2,3e1,4\n3,-5,9\n4,7,1\n"), *',;\t \n\r".-e%(#1x\0é'))
def test_tables(scratch, text):
    scratch.write_text(text, "utf-8")
    with working_or_refused():
        data = read_measurements(scratch, Roles(["y"]))
        assert np.isfinite(data.X).all() and len(data.X) == len(data.Y)


ODD_VALUES = st.sampled_from([None, True, -1, 0, 1, 3, 19, 2**62, 1e308, -0.5, "", "x", [], {}])


def with_a_part_changed(content, data):
    content = holder = copy.deepcopy(content)
    while True:
        key = data.draw(
            st.sampled_from([*holder] if isinstance(holder, dict) else range(len(holder)))
        )
        is_open = isinstance(holder[key], dict | list) and holder[key]
        if not is_open or data.draw(st.integers(0, 9)) == 9:
            break
        holder = holder[key]
    if data.draw(st.integers(0, 4)) == 4:
        del holder[key]
    else:
        holder[key] = data.draw(ODD_VALUES)
    return content


@fuzz
@given(st.data())
def test_saved_formulas(scratch, data):
    content = json.loads((DATA / "model_format_1.json").read_text("utf-8"))
    scratch.write_text(json.dumps(with_a_part_changed(content, data)), "utf-8")
    with working_or_refused():
        model = EditSRRegressor.load(scratch)
        assert model.summary() and all(map(model.export, FORMATS))
        assert model.predict(np.ones((2, 9))).shape == (2,)


@settings(fuzz, max_examples=fuzz.max_examples // 3)
@given(st.data())
def test_saved_classifiers(scratch, data):
    content = serialization.msgpack_restore((DATA / "rules-v1.model").read_bytes())
    content = with_a_part_changed(
        content | {"description": json.loads(content["description"])}, data
    )
    content["description"] = json.dumps(content.get("description")).encode()
    scratch.write_bytes(serialization.msgpack_serialize(content))
    with working_or_refused():
        model = RuleClassifier.load(scratch)
        assert model.predict(["The pump is stuck."])[0] in model.classes_
