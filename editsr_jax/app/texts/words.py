"""A text as words, and what a word's spelling says about it."""

import re
import string
import unicodedata

_MARKS = (
    re.escape(string.punctuation.replace("_", ""))
    + "\xa1-\xa5\xab\xbb\xbf\u2010-\u2027\u20ac\u3001-\u3011\uff01-\uff0f\uff1a-\uff1f"
)
_WORD = re.compile(rf"[^\s{_MARKS}]+(?:['.-][^\s{_MARKS}]+)*|\S")


def split_at_spaces(text: str) -> list[str]:
    return unicodedata.normalize("NFC", text.lower()).split()


def split_off_punctuation(text: str) -> list[str]:
    """Each mark is a word, but for those within `don't`, `e-mail` or `3.5`."""
    return _WORD.findall(" ".join(split_at_spaces(text)).replace("\u2019", "'"))


def spelling(word: str) -> tuple[str, ...]:
    """The word, its start, its end and its shape. Saved models name their features in this way."""
    # Digits count several times over, since a few examples should be enough to learn of them.
    digits = [f"digit {k}" for k in range(sum(map(str.isdigit, word)))]
    shape = digits or ["shape " + re.sub(r"\w+", "a", word)]
    return word, f"start {word[:4]}", f"end {word[-3:]}", *[*shape, "", "", ""][:4]
