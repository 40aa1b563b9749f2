"""Progress on stderr, which leaves stdout for results."""

import sys

from tqdm import tqdm


def progress_bar(description: str, total: int, hidden: bool = False, initial: int = 0) -> tqdm:
    # Nested bars move the cursor, which garbles a log file.
    position = None if sys.stderr.isatty() else 0
    return tqdm(
        desc=description, total=total, initial=initial, disable=hidden, leave=False, mininterval=2, position=position
    )
