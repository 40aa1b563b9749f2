"""`python -m benchmarks.storal_layout run ...` is `hf-storal run ...` with BERT's rows laid out as STORAL's are.

Its sample rows are one text: the candidates, each after a [MASK], then [P] and the story, which is cut at its end.
BERT has no [P], so a token that its pre-training never used stands for it. A checkpoint that is trained here
gives wrong answers anywhere else, since it does not record this layout.
"""

import sys
from contextlib import AbstractContextManager
from unittest import mock

from hf_storal.cli import main
from hf_storal.models.batching import Example
from hf_storal.models.family_layouts import EncoderLayouts
from hf_storal.models.layouts import Ids, Layouts

STORY_MARKER = "[unused0]"


def in_one_segment(layouts: Layouts, story: Ids, query: int, marked: Ids) -> tuple[Example, int, int]:
    marker = layouts.tokenizer.convert_tokens_to_ids(STORY_MARKER)
    return layouts.two_segments([*marked, marker, *story], None), len(layouts.start + marked), len(layouts.start)


def keep_beginning(layouts: Layouts, story: Ids, reserved: int) -> Ids:
    return story[: len(Layouts.keep_ending(layouts, story, reserved))]


def storals_layout() -> AbstractContextManager[object]:
    return mock.patch.multiple(EncoderLayouts, beside_story=in_one_segment, keep_ending=keep_beginning)


if __name__ == "__main__":
    with storals_layout():
        sys.exit(main())
