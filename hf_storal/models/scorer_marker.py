"""`marker`: one sequence holds the story and every candidate, each with a marker.

`marker_decoder` is the layout of STORAL's own code, with the story in the encoder and the markers in the decoder.
"""

from __future__ import annotations

from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from .batching import Example
from .layouts import Ids, Layouts, Row, array, sequence
from .scorer import Scorer

if TYPE_CHECKING:
    from torch import Tensor

# In these, dropout moves a dot product far more than the candidates do, and training stays at chance.
DROWNED_BY_DROPOUT = ("roberta", "xlm-roberta")


def with_markers(candidates: list[Ids], markers: Ids, after: bool) -> tuple[Ids, np.ndarray]:
    """The candidates end to end, each before or after its marker, and the markers' places."""
    parts = [[*ids, marker] if after else [marker, *ids] for marker, ids in zip(markers, candidates, strict=True)]
    edges = array([0, *accumulate(map(len, parts))])
    return [token for part in parts for token in part], edges[1:] - 1 if after else edges[:-1]


class Marker(Scorer):
    name = "marker"
    summary = "the dot product of the hidden states at a candidate's marker and at the story's"

    def lay_out(self, layouts: Layouts, row: Row) -> tuple[Example, bool]:
        story, candidates = layouts.encode(row)
        query, *markers = layouts.markers(len(candidates) + 1)
        marked, places = with_markers(candidates, markers, after=not layouts.looks_ahead)
        kept = layouts.keep_ending(story, layouts.beside_story([], query, marked)[0]["input_ids"].size)
        example, query_position, start = layouts.beside_story(kept, query, marked)
        example |= {"marker_positions": places + start, "query_position": np.array(query_position)}
        return example, len(kept) < len(story)

    def logits(self, model: Any, candidate_mask: Tensor, **inputs: Tensor) -> Tensor:
        import torch

        positions = torch.cat([inputs.pop("query_position")[:, None], inputs.pop("marker_positions")], 1)
        states = model.marker_states(positions, **inputs).float()
        # Not a matrix product, which autocast would round to bf16: the scores are large and their gaps small.
        return (states[:, :1] * states[:, 1:]).sum(-1)

    def marker_ids(self, layouts: Layouts) -> list[int]:
        return layouts.trained_markers()

    def usual_dropout(self, layouts: Layouts) -> float | None:
        return 0.0 if layouts.backbone_type in DROWNED_BY_DROPOUT else None


class MarkerDecoder(Marker):
    name = "marker_decoder"
    summary = "as marker, with the candidates in the decoder"
    needs = {"decoder_states"}

    def lay_out(self, layouts: Layouts, row: Row) -> tuple[Example, bool]:
        story, candidates = layouts.encode(row)
        query, *markers = layouts.markers(len(candidates) + 1)
        marked, places = with_markers(candidates, markers, after=True)
        decoder_ids = [layouts.decoder_start_token_id, *marked, query]
        layouts.keep_ending([], len(decoder_ids))
        kept = layouts.keep_ending(story, 1)
        example = sequence(kept + layouts.end) | {
            "decoder_input_ids": array(decoder_ids),
            "marker_positions": places + 1,
            "query_position": np.array(len(decoder_ids) - 1),
        }
        return example, len(kept) < len(story)
