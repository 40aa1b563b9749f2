"""How preparing a corpus for continual pre-training grows with its size: `python -m benchmarks.corpus_scale`"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from hf_storal.data.bundled import sample_pairs

SIZES = (20_000, 200_000)


def private_megabytes(pid):
    """Memory that the system can't take back, which leaves out mapped files."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("RssAnon")) / 1000


def measure(count, folder):
    corpus, stories = folder / "corpus.txt", [pair["story"] for pair in sample_pairs("en")]
    with corpus.open("w", encoding="utf-8") as file:
        file.writelines(f"{number}. {story}\n" for number, story in enumerate(islice(cycle(stories), count)))
    command = [sys.executable, "-m", "hf_storal", "continual", "--model_name_or_path", "google-t5/t5-small"]
    command += ["--train_file", corpus, "--output_dir", folder / "out", "--max_steps", "1", "--max_seq_length", "32"]
    command += ["--per_device_train_batch_size", "1", "--validation_split_percentage", "0"]
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(
        command, env=os.environ | {"HF_DATASETS_CACHE": str(folder)}, stdout=subprocess.DEVNULL
    ) as run:
        while run.poll() is None:
            peak = max(peak, private_megabytes(run.pid))
            time.sleep(0.05)
    if run.returncode:
        sys.exit(run.returncode)
    print(f"{count} texts, {corpus.stat().st_size / 1e6:.0f} MB: {time.perf_counter() - start:.0f} s, {peak:.0f} MB")


for size in SIZES:
    with tempfile.TemporaryDirectory() as scratch:
        measure(size, Path(scratch))
