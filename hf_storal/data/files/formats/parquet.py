"""Parquet files."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Features

from hf_storal.data.files.columns import is_known
from hf_storal.data.files.decoding import OpenFile
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import Place, Record
from hf_storal.errors import UserError


def records(file: OpenFile, options: ReadOptions) -> Iterator[Record]:
    path = file.path
    try:
        # By default a whole row group is read at once, and pandas puts a million rows in one.
        with pq.ParquetFile(file.stream(), buffer_size=1 << 16, pre_buffer=False) as table:
            batches = table.iter_batches(batch_size=1000, use_threads=False)
            rows = (row for batch in batches for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                yield Record.of(Place(str(path), number), row.items(), options)
    except UserError:
        raise
    except (pa.ArrowException, OSError, OverflowError, ValueError) as error:
        raise UserError(f"not a readable Parquet file ({error})", file=str(path)) from None


def features(file: OpenFile, options: ReadOptions) -> Features:
    """The known columns' features. A file that `datasets` wrote keeps its class names here."""
    schema = pq.read_schema(file.stream())
    known = [column for column in schema if is_known(column.name, options)]
    return Features.from_arrow_schema(pa.schema(known, schema.metadata))
