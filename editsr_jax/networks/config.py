"""The sizes of the four networks."""

from typing import Annotated

import msgspec

Positive = Annotated[int, msgspec.Meta(gt=0)]


class NetworkConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    width: Positive
    heads: Positive
    encoder_layers: Positive
    decoder_layers: Positive
    tagger_layers: Positive
    editor_layers: Positive

    def __post_init__(self) -> None:
        if self.width % (4 * self.heads):
            raise ValueError("`width` must be a multiple of 4 times `heads`")
