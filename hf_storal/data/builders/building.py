"""Building a data set by name, into a folder that stock `load_dataset` reads."""

import contextlib
import logging
from dataclasses import replace
from pathlib import Path

from hf_storal.data.arguments import SourceArguments
from hf_storal.data.builders.atomic import AtomicEn, AtomicZh
from hf_storal.data.builders.base import CorpusBuilder
from hf_storal.data.builders.card import render_card
from hf_storal.data.builders.chengyu import ChengyuZh
from hf_storal.data.builders.epic import Epic
from hf_storal.data.builders.folder import (
    BuiltConfig,
    BuiltDataset,
    is_built,
    parquet_path,
    read_built,
)
from hf_storal.data.builders.four_five import FourFive
from hf_storal.data.builders.hub_token import using_hub_token
from hf_storal.data.builders.storal import StoralEn, StoralZh
from hf_storal.data.builders.story_cloze import StoryCloze
from hf_storal.data.corpus import Corpus
from hf_storal.data.tasks.pair_tasks import TooFewPairs
from hf_storal.errors import UserError
from hf_storal.store.records import CARD_FILE
from hf_storal.store.replacing import PARTIAL_SUFFIX, naming_failures, replacing

logger = logging.getLogger(__name__)

BUILDERS: dict[str, type[CorpusBuilder]] = {
    builder.NAME: builder for builder in (StoralZh, StoralEn, FourFive, AtomicZh, AtomicEn, StoryCloze, Epic, ChengyuZh)
}


def build_dataset(name: str, source: SourceArguments, output_dir: str | Path, token: str | None = None) -> BuiltDataset:
    """Write every config, or the one that `source` names. An earlier build there stays whole if this one fails."""
    if name not in BUILDERS:
        raise UserError(f"unknown data set {name!r}; choose from {', '.join(BUILDERS)}")
    builder, folder = BUILDERS[name], Path(output_dir)
    earlier_files = _replaceable_files(folder, name, source)
    with using_hub_token(token):
        corpora = _build_configs(builder, source)
    built = BuiltDataset(name, {config: BuiltConfig.of(corpus) for config, corpus in corpora.items()})
    for file in set(built.files) - set(earlier_files):
        if (folder / file).exists() or (folder / file).is_symlink():
            raise UserError(f"{folder / file}: hf-storal did not write this, so it will not replace it")
    _write(folder, built, corpora)
    for file in set(earlier_files) - set(built.files):
        (folder / file).unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # the config's folder still holds something
            (folder / file).parent.rmdir()
    return built


def _build_configs(builder: type[CorpusBuilder], source: SourceArguments) -> dict[str, Corpus]:
    if source.dataset_config_name:
        return {source.dataset_config_name: builder(source).build()}
    corpora = {}
    for config in builder.available_configs(source):
        try:
            corpora[config] = builder(replace(source, dataset_config_name=config)).build()
        except TooFewPairs as error:
            logger.warning("Leaving out the config %s. %s", config, error)
    return corpora


def _replaceable_files(folder: Path, name: str, source: SourceArguments) -> list[str]:
    if source.data_dir and Path(source.data_dir).resolve().is_relative_to(folder.resolve()):
        raise UserError(f"{folder}: the input is in this folder; choose another --output_dir")
    if is_built(folder):
        earlier = read_built(folder)
        if loss := _loss(earlier, name, source):
            raise UserError(f"{folder}: {loss}; choose another --output_dir, or delete this folder first")
        return earlier.files
    if folder.exists() and (folder.is_file() or not all(map(_is_leftover, folder.rglob("*")))):
        raise UserError(f"{folder}: exists, and is not a data set that hf-storal built; choose another --output_dir")
    return []


def _is_leftover(path: Path) -> bool:
    """What a first build leaves when it is killed."""
    return (path.is_dir() and not path.is_symlink()) or path.match(f".*{PARTIAL_SUFFIX}")


def _loss(earlier: BuiltDataset, name: str, source: SourceArguments) -> str | None:
    """Why this build is no replacement for the earlier one, if it isn't."""
    if earlier.name != name:
        return f"holds {earlier.name}, not {name}"
    if source.sample and any(config.provenance.origin != "sample" for config in earlier.configs.values()):
        return "holds real data, which the sample would replace"
    # Keeping the others could mix two different splits of the same stories.
    if source.dataset_config_name and (others := earlier.configs.keys() - {source.dataset_config_name}):
        return f"building only {source.dataset_config_name} would remove {', '.join(sorted(others))}"
    return None


def _write(folder: Path, built: BuiltDataset, corpora: dict[str, Corpus]) -> None:
    """No file takes its place until every one is written."""
    new_folders = [path for path in (folder, *(folder / config for config in corpora)) if not path.is_dir()]
    try:
        for path in new_folders:
            with naming_failures(path):
                path.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as renames:
            for config, corpus in corpora.items():
                for split, rows in corpus.splits.items():
                    rows.to_parquet(renames.enter_context(replacing(folder / parquet_path(config, split))))
            card = render_card(built, BUILDERS[built.name])
            renames.enter_context(replacing(folder / CARD_FILE)).write_text(card, encoding="utf-8")
            # The record moves first: whatever an interruption leaves, the folder can be built again.
            built.save(folder)
    except BaseException:
        for path in reversed(new_folders):
            with contextlib.suppress(OSError):
                path.rmdir()
        raise
