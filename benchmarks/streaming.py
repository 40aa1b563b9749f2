"""The peak memory of `predict` as its input grows, and a run that is killed: `python -m benchmarks.streaming`

The model is a blend of shared words alone. It has no network, whose memory would hide the job's own.
"""

import json
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import hf_storal.cli.predict  # noqa: F401 - once, and not in every run
from hf_storal.cli import main
from hf_storal.data.bundled import sample_pairs
from hf_storal.data.files.writers import write_to
from hf_storal.inference.pickers.blend_record import BLEND_FILE, BlendRecord, Member

SIZES = (10_000, 100_000)
FORMATS = {".jsonl": ".jsonl", ".csv": ".csv", ".parquet": ".xlsx"}  # input, and output
KILLED_AT = (0.2, 0.5, 0.8)
FORK = multiprocessing.get_context("fork")


def rows(count):
    pairs = sample_pairs("en")
    for number in range(count):
        pair, other = pairs[number % len(pairs)], pairs[(number + 7) % len(pairs)]
        yield {"id": f"{number:07}", "story": pair["story"], "moral1": pair["moral"], "moral2": other["moral"]}


def write_input(path, count):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(list(rows(count))), path, use_dictionary=False, compression="none")
    else:
        with path.open("wb") as file:
            write_to(file, path, rows(count), list(next(rows(1))))


def started(function, *arguments):
    process = FORK.Process(target=function, args=arguments)
    process.start()
    return process


def predict(source, output):
    with output.with_suffix(".log").open("w") as sys.stderr:
        status = main(["predict", str(source.parent), str(source), "--output", str(output), "--keep", "id"])
    os._exit(status)


def finish(process, output):
    """The highest resident memory seen, in MB."""
    watched, peak = psutil.Process(process.pid), 0
    while process.is_alive():
        peak = max(peak, watched.memory_info().rss)
        time.sleep(0.02)
    if process.exitcode:
        sys.exit(output.with_suffix(".log").read_text())
    return peak / 1e6


def measure(folder):
    print("| input | output | " + " | ".join(f"peak MB, {size:,} rows" for size in SIZES) + " | larger input, MB |")
    print("|---" * (len(SIZES) + 3) + "|", flush=True)
    for suffix, output_suffix in FORMATS.items():
        peaks = []
        for size in SIZES:
            source, output = folder / f"{size}{suffix}", folder / f"{size}-out{output_suffix}"
            started(write_input, source, size).join()
            peaks.append(f"{finish(started(predict, source, output), output):.0f}")
        cells = [suffix, output_suffix, *peaks, f"{source.stat().st_size / 1e6:.0f}"]
        print("|", " | ".join(cells), "|", flush=True)


def kill_and_resume(folder):
    size = SIZES[0]
    source, whole, output = folder / f"{size}.jsonl", folder / f"{size}-out.jsonl", folder / "killed.jsonl"
    for share in KILLED_AT:
        process = started(predict, source, output)
        while process.is_alive() and saved_bytes(folder) < share * whole.stat().st_size:
            time.sleep(0.01)
        process.kill()
        process.join()
        if process.exitcode != -signal.SIGKILL:
            sys.exit("the run ended before it was killed")
    finish(started(predict, source, output), output)
    resumed = next(line for line in output.with_suffix(".log").read_text().splitlines() if "resuming" in line)
    ids = [json.loads(line)["id"] for line in output.read_text().splitlines()]
    lost, repeated, is_same = size - len(set(ids)), len(ids) - len(set(ids)), output.read_bytes() == whole.read_bytes()
    print(f"\nKilled {len(KILLED_AT)} times, and last {resumed.rpartition(': ')[2]}: {lost} lost, {repeated} repeated.")
    print(f"The output is {'the same as' if is_same else 'NOT'} that of a run that was left alone.")
    return is_same


def saved_bytes(folder):
    return sum(path.stat().st_size for path in folder.glob(".*.resume/*.answers"))


with tempfile.TemporaryDirectory() as scratch:
    BlendRecord([Member("overlap")]).save(Path(scratch, BLEND_FILE), Path(scratch))
    measure(Path(scratch))
    sys.exit(not kill_and_resume(Path(scratch)))
