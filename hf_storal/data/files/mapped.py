"""A Dataset whose rows lie in a temporary file, memory-mapped, so that their number doesn't matter."""

import mmap
import secrets
import tempfile
from collections.abc import Iterable
from itertools import islice
from typing import Any

import pyarrow as pa
from datasets import Dataset, Features

from hf_storal.store.replacing import naming_failures

_ROWS_AT_ONCE = 1000


def mapped_dataset(rows: Iterable[dict[str, Any]], features: Features) -> Dataset:
    """Not in the `datasets` cache, which would keep a copy of every version of a user's file."""
    remaining, schema = iter(rows), features.arrow_schema
    batch = list(islice(remaining, _ROWS_AT_ONCE))  # out here, a file that won't open is not taken for a full disk
    with naming_failures(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
        with pa.ipc.new_stream(file, schema) as writer:
            while batch:
                writer.write_batch(pa.RecordBatch.from_pylist(batch, schema))
                batch = list(islice(remaining, _ROWS_AT_ONCE))
        file.flush()
        content = pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    # Given no fingerprint, a Dataset would make one from a copy of all its rows.
    return Dataset(pa.ipc.open_stream(content).read_all(), fingerprint=secrets.token_hex(8))
