"""`marker_decoder`: the layout of STORAL's own code, with the story in the encoder and the markers in the decoder."""

import numpy as np

from .batching import Example
from .layouts import Layouts, Row, array, sequence
from .scorer_marker import Marker, with_markers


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
