"""Writing files so that nothing is lost, and reading back what was stored."""

import os
import shutil
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

Stored = TypeVar("Stored")

# What a decoder, or the code that rebuilds an object, may make of damaged content.
_FAULTS = ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError


def write_atomically(path: Path, content: bytes) -> None:
    """An earlier file stays whole until the new one is, and passes on its permissions."""
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        path.write_bytes(content)
        return
    target = path.resolve()
    partial = target.with_name(f".editsr-{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        if partial.exists():
            partial.unlink()


def check_outputs(inputs: Sequence[Path | None], outputs: Sequence[Path | None]) -> None:
    """Before any search, so that none of it is lost."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise ValueError(f"{path} would be overwritten: choose another name")
        is_protected = path.exists() and not os.access(path, os.W_OK)
        if path.is_dir() or is_protected or not os.access(path.parent, os.W_OK):
            raise ValueError(f"cannot write {path}: give a file and a folder that you may write to")
        taken.add(path.resolve())


def read_stored(
    path: Path,
    what: str,
    decode: Callable[[bytes], Any],
    restore: Callable[[Any], Stored],
    newest_version: int,
    most_megabytes: int = 1000,
) -> Stored:
    """`decode` gives a mapping with a `format_version`, from which `restore` builds the object."""
    if path.stat().st_size > most_megabytes * 1_000_000:
        raise ValueError(f"{path} is not a whole {what}: it has over {most_megabytes} MB")
    try:
        content = decode(path.read_bytes())
        if (version := content["format_version"]) <= newest_version:
            return restore(content)
    except _FAULTS as error:
        raise ValueError(f"{path} is not a whole {what}: copy it or make it again") from error
    raise ValueError(f"{path} has format version {version}: upgrade EditSR to read it")
