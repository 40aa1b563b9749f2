"""Small inputs for the builders."""

import io
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from hf_storal.data.arguments import DataArguments
from hf_storal.data.bundled import sample_pairs
from hf_storal.data.loading import load_stage_data


def load(stage, **flags):
    flags = {name: str(value) if isinstance(value, Path) else value for name, value in flags.items()}
    return load_stage_data(DataArguments(**flags), stage)


def sizes(data):
    return {split: len(rows) for split, rows in data.splits.items()}


def pairs(start=0, stop=40, language="en"):
    return [{"story": row["story"], "moral": row["moral"]} for row in sample_pairs(language)[start:stop]]


def with_candidates(rows, count):
    """STORAL's row format, with the right moral second."""
    return [
        {"story": row["story"], **{f"moral{n}": row["moral"] if n == 2 else f"Wrong {n}." for n in range(1, count + 1)}}
        | {"label": 2}
        for row in rows
    ]


def jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def parquet(rows):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows), buffer)
    return buffer.getvalue()


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        jsonl(content) if isinstance(content, list) else content.encode() if isinstance(content, str) else content
    )
    return path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def storal_release():
    """Upstream's layout for English, with 6, 2 and 2 labelled stories and 3 unlabelled ones."""
    files = {"storal_en_unlabel-00000.parquet": parquet([{"id": 0, **row, "moral": ""} for row in pairs(9, 12)])}
    for split, rows in {"train": pairs(0, 6), "valid": pairs(6, 8), "test": pairs(8, 10)}.items():
        files[f"storal_en_{split}-00000.parquet"] = parquet([{"id": 0, **row} for row in rows])
        files[f"mocpt_data_en/{split}.json"] = jsonl(with_candidates(rows, 5))
        files[f"mopref_data_en/{split}.json"] = jsonl(with_candidates(rows, 2))
    return files
