"""Building a data set by name, into a folder that stock `load_dataset` reads."""

import logging
from dataclasses import replace
from pathlib import Path

from huggingface_hub import DatasetCardData

from hf_storal.data.arguments import SourceArguments
from hf_storal.data.builders.atomic import AtomicEn, AtomicZh
from hf_storal.data.builders.base import CorpusBuilder
from hf_storal.data.builders.five_way import ChengyuZh, Epic
from hf_storal.data.builders.folder import (
    PROVENANCE_FILE,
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
from hf_storal.data.tasks.cpt_and_pref import TooFewPairs
from hf_storal.errors import UserError
from hf_storal.store.inventory import UNKNOWN, Files
from hf_storal.store.output_folder import OutputFolder
from hf_storal.store.records import CARD_FILE, ORIGIN_LABELS
from hf_storal.store.replacing import naming_failures, write_text

logger = logging.getLogger(__name__)

BUILDERS: dict[str, type[CorpusBuilder]] = {
    builder.NAME: builder for builder in (StoralZh, StoralEn, FourFive, AtomicZh, AtomicEn, StoryCloze, Epic, ChengyuZh)
}

_CARD_KEY_ORDER = ["pretty_name", "language"]  # a card that was pushed earlier is recognised by its text


def build_dataset(name: str, source: SourceArguments, output_dir: str | Path, token: str | None = None) -> BuiltDataset:
    """Write every config, or the one that `source` names. An earlier build there stays whole if this one fails."""
    if name not in BUILDERS:
        raise UserError(f"unknown data set {name!r}; choose from {', '.join(BUILDERS)}")
    builder, folder = BUILDERS[name], Path(output_dir)
    if source.cpt_flag and "cpt" not in (
        [source.dataset_config_name] if source.dataset_config_name else builder.CONFIGS
    ):
        raise UserError(f"this builds no CPT task, so {source.cpt_flag} would do nothing")
    if source.data_dir and Path(source.data_dir).resolve().is_relative_to(folder.resolve()):
        raise UserError("the input is in this folder; choose another --output_dir", file=str(folder))
    output = OutputFolder(folder, PROVENANCE_FILE, older=_stored_without_inventory)
    with output.locked():
        _refuse_loss(output, name, source)
        with using_hub_token(token):
            corpora = _build_configs(builder, source)
        built = BuiltDataset(name, {config: BuiltConfig.of(corpus) for config, corpus in corpora.items()})
        output.refuse_taken(built.files)
        with output.writing() as scratch:
            _write(scratch, built, corpora)
    return built


def _stored_without_inventory(folder: Path) -> Files:
    return dict.fromkeys(read_built(folder).files if is_built(folder) else [], UNKNOWN)


def _build_configs(builder: type[CorpusBuilder], source: SourceArguments) -> dict[str, Corpus]:
    if source.dataset_config_name:
        return {source.dataset_config_name: builder(source).build()}
    corpora = {}
    for config in builder.available_configs(source):
        try:
            corpora[config] = builder(replace(source, dataset_config_name=config)).build()
        except TooFewPairs as error:
            if config == "cpt" and source.cpt_flag:  # it was asked for
                raise
            logger.warning("Leaving out the config %s. %s", config, error)
    return corpora


def _refuse_loss(output: OutputFolder, name: str, source: SourceArguments) -> None:
    folder = output.path
    if not is_built(folder):
        if output.contents():
            raise UserError(
                "exists, and is not a data set that hf-storal built; choose another --output_dir", file=str(folder)
            )
    elif loss := _loss(read_built(folder), name, source):
        raise UserError(f"{loss}; choose another --output_dir, or delete this folder first", file=str(folder))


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
    for config, corpus in corpora.items():
        (folder / config).mkdir()
        for split, rows in corpus.splits.items():
            with naming_failures(folder / parquet_path(config, split)):
                rows.to_parquet(folder / parquet_path(config, split))
    write_text(folder / CARD_FILE, render_data_card(built, BUILDERS[built.name]))
    built.save(folder)


def render_data_card(built: BuiltDataset, builder: type[CorpusBuilder]) -> str:
    """Its header is what lets stock `load_dataset` find the configs.

    Every word comes from the package, and none from the user's files, so nothing needs escaping.
    """
    lines = [
        f"---\n{_card_header(built).to_yaml(original_order=_CARD_KEY_ORDER)}\n---",
        f"# {built.name}",
        f"{builder.SUMMARY} Built with hf-storal.",
        "```python\nfrom datasets import load_dataset\n\n"
        f'rows = load_dataset("{built.name}", "{built.default_config}")  # this folder\'s path, or its Hub id\n```',
    ]
    for name, config in built.configs.items():
        lines += [f"## {name}", builder.CONFIGS[name], _card_facts(config)]
    return "\n\n".join(lines) + "\n"


def _card_header(built: BuiltDataset) -> DatasetCardData:
    provenances = [config.provenance for config in built.configs.values()]
    return DatasetCardData(
        pretty_name=built.name,
        language=sorted({provenance.language for provenance in provenances if provenance.language}),
        tags=["hf-storal", *sorted({f"{provenance.origin}-data" for provenance in provenances})],
        configs=[
            {
                "config_name": name,
                "default": name == built.default_config,
                # `load_dataset` keys its cache on this header alone; without the digest it would return old rows.
                "description": f"{ORIGIN_LABELS[config.provenance.origin]}; rows {config.provenance.digest}",
                "data_files": [{"split": split, "path": parquet_path(name, split)} for split in config.rows],
            }
            for name, config in built.configs.items()
        ],
    )


def _card_facts(config: BuiltConfig) -> str:
    facts = {
        "Origin": ORIGIN_LABELS[config.provenance.origin],
        "Source and credit": config.provenance.credit,
        "Terms": config.provenance.terms,
        "Rows": describe_counts(config.rows),
        "Left out": describe_counts(config.dropped) or "nothing",
    }
    return "\n".join(f"- **{name}:** {value}" for name, value in facts.items())


def describe_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in counts.items())
