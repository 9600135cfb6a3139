"""A user's file as bytes, as text and as numbered lines."""

import sys
from pathlib import Path

from bs4 import UnicodeDammit


def read_bytes(path: Path) -> bytes:
    """`-` is standard input."""
    try:
        return sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error


def decode(content: bytes, refusal: str) -> str:
    """With one kind of line end. `refusal` is the error for content that is not text."""
    text = content and UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if "\0" in (text := text or ""):
        raise ValueError(refusal)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: Path) -> dict[int, str]:
    """Those that are not blank, by number."""
    lines = decode(read_bytes(path), f"{path} is not text: save it as UTF-8").split("\n")
    return {number: line for number, line in enumerate(lines, start=1) if line.strip()}
