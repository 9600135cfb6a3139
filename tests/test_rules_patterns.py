"""Patterns and their automata, against Python's own regular expressions."""

import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from editsr_jax.rules.automaton import compile_pattern, reverse
from editsr_jax.rules.patterns import parse, quote, words_of
from editsr_jax.rules.positions import named_words, places_of

# Words of one character, so that a sequence is also a string. Each pair is a pattern and a regex.
ATOMS = [("a", "a"), ("T", "T"), ("7", "7"), ('"*"', r"\*"), ("$", "."), ("%", r"\d"), ("&", "!")]
SEQUENCES = ["".join(s) for n in range(4) for s in itertools.product("aTt78*!", repeat=n)]
SEQUENCES += ["".join(s) for s in itertools.product("aT", repeat=5)]


def _grow(pairs):
    def joined(form, regex_form):
        return st.tuples(pairs, pairs).map(
            lambda p: (form.format(p[0][0], p[1][0]), regex_form.format(p[0][1], p[1][1]))
        )

    counts = st.sampled_from(["*", "+", "?", "{2}", "{0,2}", "{2,}"])
    repeated = st.tuples(pairs, counts).map(lambda p: tuple(f"({x}){p[1]}" for x in p[0]))
    return joined("{} {}", "{}{}") | joined("({}|{})", "({}|{})") | repeated


PATTERNS = st.recursive(st.sampled_from(ATOMS), _grow, max_leaves=6)


@settings(max_examples=150)
@given(PATTERNS)
def test_automata_agree_with_re(pair):
    automaton, regex = compile_pattern(pair[0]), re.compile(pair[1])
    backwards = reverse(automaton)
    for sequence in SEQUENCES:
        expected = bool(regex.fullmatch(sequence))
        assert automaton.accepts(sequence) == backwards.accepts(sequence[::-1]) == expected
    # Reversing twice is another way to the smallest automaton.
    assert len(reverse(backwards).accepting) == len(automaton.accepting)


@settings(max_examples=40)
@given(PATTERNS)
def test_named_words_are_found_just_for_matches(pair):
    places = places_of(parse(pair[0]))
    for sequence in SEQUENCES[::5]:
        assert (named_words(places, sequence) is None) == (not re.fullmatch(pair[1], sequence))


def test_named_words_leave_out_wildcards():
    places = places_of(parse("$* (from|to) $* % $*"))
    assert named_words(places, ["go", "from", "gate", "12", "now"]) == [1, 3]


def test_eos_marks_the_end_and_is_no_word():
    automaton = compile_pattern("($* is $ EOS | never) $*")
    assert automaton.accepts(["what", "is", "it"])
    assert not automaton.accepts(["what", "is"])
    assert not automaton.accepts(["what", "is", "it", "EOS"])


@given(st.text(min_size=1).filter(lambda word: "\n" not in word))
def test_any_word_can_be_quoted(word):
    assert words_of(parse(quote(word))) == {word}


@pytest.mark.parametrize("text", ['"*"', "`*`", "'*'", r"\*", "\u201c*\u201d"])
def test_quotes_as_people_type_them(text):
    assert words_of(parse(f"i'm 's {text} 's")) == {"i'm", "'s", "*"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "position 1: a word is missing"),
        ("a (b | c", r"position 3: this \( is never closed"),
        ("a b)", r"position 4: this \) closes nothing"),
        ("a | | b", "position 5: a word is missing"),
        ("* a", r'position 1: \* has nothing to repeat.*"\*"'),
        ("$* * a", r"position 4: \* has nothing to repeat"),
        ('a "b', 'position 3: this " has no partner'),
        ("a{3,2}", "position 2: write a count"),
        ("$*exp$*", r"position 3: exp\$ is ambiguous"),
        ("(" * 51 + "a" + ")" * 51, "position 51: groups nest"),
        ("$* a ${30}", "over 1000 states"),
        ("((a{99}){99}){99}", "over 1000 words"),
    ],
)
def test_bad_patterns_say_what_is_wrong(text, message):
    with pytest.raises(ValueError, match=message):
        compile_pattern(text)
