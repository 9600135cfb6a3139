"""Regular expressions whose letters are whole words, and their syntax.

    word    itself         "two words", `*`  itself, whatever it holds     EOS    the end
    $       any word       %  a number       &  a punctuation mark         ( )    a group
    a b     in sequence    a | b  either     a*  a+  a?  a{2}  a{2,5}  a{2,}      repeats

A pattern matches a whole sequence, and case matters.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

MAX_LENGTH = 100_000
MAX_NESTING = 50

# The kinds of word. Each word is of one kind.
OTHER, NUMBER, PUNCTUATION = KINDS = range(3)

_NUMBER = re.compile(r"\d+\.?\d*|\.\d+")
_PUNCTUATION = frozenset(',:!.()|?"\uff0c\uff1a\uff01\u300a\u300b\u3002\uff1b\uff08\uff09')
_PLAIN = r"""[^\s()|*+?{}"`\u201c\u201d\\]+"""
_TOKEN = re.compile(
    rf"""(?P<quoted>"(?:[^"\\]|\\.)+"|`[^`]+`|\u201c[^\u201d]+\u201d|'[^\s']+'(?!\w))
    |(?P<escaped>\\\S)|(?P<plain>{_PLAIN})|(?P<count>\{{[^{{}}]*\}})|(?P<operator>\S)""",
    re.VERBOSE,
)
_COUNT = re.compile(r"\{\s*(\d{1,6})\s*(,\s*(\d{1,6})?\s*)?\}")
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


@dataclass(frozen=True)
class Word:
    """One word: any of `words`, or any of one of the `kinds`. With neither, the end."""

    words: frozenset[str] = frozenset()
    kinds: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Chain:
    parts: tuple["Pattern", ...]


@dataclass(frozen=True)
class Choice:
    parts: tuple["Pattern", ...]


@dataclass(frozen=True)
class Repeat:
    part: "Pattern"
    least: int
    most: int | None


Pattern = Word | Chain | Choice | Repeat

END = Word()
ANY = Word(kinds=frozenset(KINDS))
_SPECIAL = {
    "EOS": END,
    "$": ANY,
    "%": Word(kinds=frozenset([NUMBER])),
    "&": Word(kinds=frozenset([PUNCTUATION])),
}


class PatternError(ValueError):
    def __init__(self, position: int, problem: str) -> None:
        super().__init__(position, problem)
        self.position, self.problem = position, problem  # The first character is at 1.

    def __str__(self) -> str:
        return f"position {self.position}: {self.problem}"


class Token(NamedTuple):
    kind: str  # The name of a group of `_TOKEN`, or "end".
    text: str
    position: int


def kind_of(word: str) -> int:
    return NUMBER if _NUMBER.fullmatch(word) else PUNCTUATION if word in _PUNCTUATION else OTHER


def quote(word: str) -> str:
    """The pattern that matches just this word."""
    if re.fullmatch(_PLAIN, word) and not re.search(r"[$%&#]|^'|^(EOS|AND|NOT)$", word):
        return word
    return '"' + re.sub(r'(["\\])', r"\\\1", word) + '"'


def tokens_of(text: str) -> list[Token]:
    if len(text) > MAX_LENGTH:
        raise PatternError(MAX_LENGTH, "the pattern is too long: split it into several rules")
    found = [Token(str(m.lastgroup), m[0], m.start() + 1) for m in _TOKEN.finditer(text)]
    return [*found, Token("end", "", len(text) + 1)]


def parse(text: str) -> Pattern:
    """Raises `PatternError`, a `ValueError` that gives the position of the fault."""
    return parse_tokens(tokens_of(text))


def parse_tokens(tokens: list[Token]) -> Pattern:
    """The last token is of the kind "end"."""
    stack = tokens[::-1]
    pattern = _choice(stack, 0)
    if stack[-1].kind != "end":
        raise PatternError(stack[-1].position, "this ) closes nothing")
    return pattern


def _choice(stack: list[Token], depth: int) -> Pattern:
    parts = [_chain(stack, depth)]
    while stack[-1].text == "|":
        stack.pop()
        parts.append(_chain(stack, depth))
    # Single words merge into one, so that a long list of them costs no more than a short one.
    singles = [part for part in parts if isinstance(part, Word) and part != END]
    if len(singles) > 1:
        words = frozenset[str]().union(*(single.words for single in singles))
        kinds = frozenset[int]().union(*(single.kinds for single in singles))
        parts = [Word(words, kinds), *(p for p in parts if not isinstance(p, Word) or p == END)]
    return Choice(tuple(parts)) if parts[1:] else parts[0]


def _chain(stack: list[Token], depth: int) -> Pattern:
    parts = []
    while stack[-1].kind != "end" and stack[-1].text not in ("|", ")"):
        part = _item(stack, depth)
        if _is_repeat(stack[-1]):
            part = Repeat(part, *_counts(stack.pop()))
        parts.append(part)
    if not parts:
        raise PatternError(stack[-1].position, "a word is missing here")
    return Chain(tuple(parts)) if parts[1:] else parts[0]


def _is_repeat(token: Token) -> bool:
    return token.kind == "count" or token.text in _REPEATS


def _counts(token: Token) -> tuple[int, int | None]:
    if token.text in _REPEATS:
        return _REPEATS[token.text]
    if count := _COUNT.fullmatch(token.text):
        least = int(count[1])
        most = int(count[3]) if count[3] else None if count[2] else least
        if most is None or most >= max(least, 1):
            return least, most
    raise PatternError(token.position, "write a count as {2}, {2,5} or {2,}")


def _item(stack: list[Token], depth: int) -> Pattern:
    kind, text, position = token = stack.pop()
    if text == "(":
        if depth == MAX_NESTING:
            raise PatternError(position, f"groups nest more than {MAX_NESTING} deep")
        inner = _choice(stack, depth + 1)
        if stack.pop().text != ")":
            raise PatternError(position, "this ( is never closed")
        return inner
    if _is_repeat(token):
        advice = f"write $* for any words, or {quote(text)} for the word itself"
        raise PatternError(position, f"{text} has nothing to repeat: {advice}")
    if kind == "operator":
        raise PatternError(position, f"this {text} has no partner: write {quote(text)} for itself")
    if text in _SPECIAL:
        return _SPECIAL[text]
    if kind == "plain" and re.search("[$%&]", text):
        advice = f"put spaces around $, % and &, or write {quote(text)} for the word itself"
        raise PatternError(position, f"{text} is ambiguous: {advice}")
    word = {"plain": text, "escaped": text[1:], "quoted": text[1:-1]}[kind]
    return Word(frozenset([re.sub(r"\\(.)", r"\1", word) if text[0] == '"' else word]))


def words_of(pattern: Pattern) -> frozenset[str]:
    if isinstance(pattern, Word):
        return pattern.words
    parts = [pattern.part] if isinstance(pattern, Repeat) else pattern.parts
    return frozenset[str]().union(*map(words_of, parts))


def map_words(pattern: Pattern, change: Callable[[Word], Pattern]) -> Pattern:
    if isinstance(pattern, Word):
        return change(pattern)
    if isinstance(pattern, Repeat):
        return replace(pattern, part=map_words(pattern.part, change))
    return replace(pattern, parts=tuple(map_words(part, change) for part in pattern.parts))
