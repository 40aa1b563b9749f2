"""Data sets on the Hub, with failures turned into one line."""

from pathlib import Path
from typing import Any

from datasets import Dataset, load_dataset
from datasets.exceptions import DatasetsError
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError

from hf_storal.data.folder import PROVENANCE_FILE, parquet_path, read_built
from hf_storal.errors import UserError


def load_hub_splits(path: str, advice: str, **options: Any) -> dict[str, Dataset]:
    try:
        return dict(load_dataset(path, **options))
    except (DatasetsError, OSError, ValueError, RuntimeError) as error:
        raise UserError(f"cannot load the data set {path}: {_first_line(error)} {advice}") from None


def fetch_record(repo_id: str) -> Path | None:
    """The local snapshot of a data set that hf-storal built, with only its record so far. None for any other."""
    try:
        return Path(hf_hub_download(repo_id, PROVENANCE_FILE, repo_type="dataset")).parent
    except EntryNotFoundError:
        return None
    except (HfHubHTTPError, HFValidationError) as error:
        raise UserError(
            f"{repo_id} is neither a folder nor a Hub data set that you can read: {_first_line(error)}"
        ) from None


def fetch_config(repo_id: str, snapshot: Path, config: str) -> None:
    """Add a config's rows to the snapshot, from the commit that its record came from."""
    for split in read_built(snapshot).config(config).rows:
        hf_hub_download(repo_id, parquet_path(config, split), repo_type="dataset", revision=snapshot.name)


def _first_line(error: Exception) -> str:
    return (
        str(error.__cause__ if isinstance(error, DatasetsError) and error.__cause__ else error).strip().split("\n")[0]
    )
