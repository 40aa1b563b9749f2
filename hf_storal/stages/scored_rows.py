"""What a record says of the rows that its accuracies were measured on."""

from dataclasses import replace
from typing import Any

from hf_storal.data.loading import StageData
from hf_storal.evaluation.predictions import row_id
from hf_storal.store.digests import digest_scored, digest_values
from hf_storal.store.records import SPLIT_PREFIXES, StageRecord


def with_scored_digests(record: StageRecord, data: StageData) -> StageRecord:
    """A choice row goes by its prediction's id, so a folder that lacks these can be matched by its predictions."""

    def name_of(row: dict[str, Any]) -> str:
        if "candidates" in row:
            return row_id(row.get("full_story", row["story"]), row["candidates"])
        return digest_values([row])

    digests = {
        split: digest_scored((name_of(row), row["label"]) for row in rows.to_list())
        for split, rows in data.splits.items()
        if split in SPLIT_PREFIXES and "label" in rows.column_names
    }
    return replace(record, scored_digests=digests)
