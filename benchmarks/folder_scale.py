"""Time and peak memory of reading a folder with a story a file: `python -m benchmarks.folder_scale [FILES...]`"""

import resource
import sys
import tempfile
import textwrap
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path

from hf_storal.data.bundled import sample_pairs

SIZES = (1_000, 10_000)
LAYOUTS = {".txt": "{title}\n\n{story}\n", ".md": "# {title}\n\n{story}\n", ".html": "<h1>{title}</h1><p>{story}</p>"}


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def measure(folder):
    from hf_storal import read_stories

    imported, start = peak_megabytes(), time.perf_counter()
    count = len(read_stories(folder))
    seconds, peak = time.perf_counter() - start, peak_megabytes()
    return f"{count:,} files: {seconds:.1f} s, peak {peak:.0f} MB, of which {imported:.0f} MB before reading"


def main():
    pairs = [*sample_pairs("en"), *sample_pairs("zh")]
    for count in map(int, sys.argv[1:] or SIZES):
        # Each size gets a fresh process, since a peak never falls.
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as process:
            for number, (pair, suffix) in enumerate(islice(zip(cycle(pairs), cycle(LAYOUTS)), count)):
                text = LAYOUTS[suffix].format(title=pair["title"], story=textwrap.fill(pair["story"]))
                Path(folder, f"{number}{suffix}").write_text(text, encoding="utf-8")
            print(process.submit(measure, folder).result())


if __name__ == "__main__":
    main()
