"""A built data set's card. Its header is what lets stock `load_dataset` find the configs."""

from huggingface_hub import DatasetCardData

from hf_storal.data.builders.base import CorpusBuilder
from hf_storal.data.builders.folder import BuiltConfig, BuiltDataset, parquet_path
from hf_storal.store.provenance import ORIGIN_LABELS

_KEY_ORDER = ["pretty_name", "language"]  # a card that was pushed earlier is recognised by its text


def render_card(built: BuiltDataset, builder: type[CorpusBuilder]) -> str:
    """Every word comes from the package, and none from the user's files, so nothing needs escaping."""
    lines = [
        f"---\n{_metadata(built).to_yaml(original_order=_KEY_ORDER)}\n---",
        f"# {built.name}",
        f"{builder.SUMMARY} Built with hf-storal.",
        "```python\nfrom datasets import load_dataset\n\n"
        f'rows = load_dataset("{built.name}", "{built.default_config}")  # this folder\'s path, or its Hub id\n```',
    ]
    for name, config in built.configs.items():
        lines += [f"## {name}", builder.CONFIGS[name], _facts(config)]
    return "\n\n".join(lines) + "\n"


def _metadata(built: BuiltDataset) -> DatasetCardData:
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


def _facts(config: BuiltConfig) -> str:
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
