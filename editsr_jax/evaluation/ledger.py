"""The results of finished trials, kept in a file of JSON lines so that a run can resume."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from editsr_jax.files import write_atomically


class _Result(Protocol):
    @property
    def trial(self) -> Any: ...


Result = TypeVar("Result", bound=_Result)


class Ledger(Generic[Result]):
    """Without a `path`, it keeps them only in memory."""

    def __init__(self, path: Path | None, kind: type[Result]) -> None:
        lines, self.path = path.read_bytes() if path and path.exists() else b"", path
        try:
            results = msgspec.json.Decoder(kind).decode_lines(lines)
        except msgspec.MsgspecError as error:
            raise ValueError(
                f"{path} is not a file of such results ({error}): choose another --out"
            ) from error
        self.results: dict[Hashable, Result] = {result.trial: result for result in results}
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)

    def add(self, result: Result) -> Result:
        self.results[result.trial] = result
        if self.path:
            write_atomically(self.path, msgspec.json.Encoder().encode_lines(self.results.values()))
        return result
