"""From `--dataset_name` or the file flags to rows."""

import logging
from dataclasses import replace
from pathlib import Path

from hf_storal.data.arguments import GENERATION_TASKS, DataArguments
from hf_storal.data.builders import downloading
from hf_storal.data.builders.building import BUILDERS
from hf_storal.data.builders.folder import is_built, load_built, read_built
from hf_storal.data.builders.transfer import TRANSFER_TASKS, Transfer
from hf_storal.data.corpus import Corpus, asking
from hf_storal.data.mixtures import Part
from hf_storal.data.stage_rows import StageRows
from hf_storal.data.user_rows import folder_files, read_files, read_flagged_files, read_foreign_dataset
from hf_storal.errors import UserError
from hf_storal.models.texts import ENDING

logger = logging.getLogger(__name__)


# A built data set stores no question, so that its columns stay those that were published.
_QUESTIONS = {"story-cloze": ENDING, "swag": ENDING}


def find_parts(args: DataArguments, stage: StageRows) -> list[Part]:
    parts = _find_parts(args, stage)
    if args.cpt_flag and not stage.ignores_tasks and not any(_makes_cpt(part.corpus, args, stage) for part in parts):
        raise UserError(
            f"{parts[0].corpus.provenance.name}: no CPT rows are built here, so {args.cpt_flag} would do nothing; "
            "it takes stories with morals, and --task cpt"
        )
    return parts


def _makes_cpt(corpus: Corpus, args: DataArguments, stage: StageRows) -> bool:
    return stage.builds_cpt(corpus, args) or (args.dataset_name in BUILDERS and corpus.provenance.config == "cpt")


def _find_parts(args: DataArguments, stage: StageRows) -> list[Part]:
    name = args.dataset_name
    if name in TRANSFER_TASKS:
        if args.dataset_config_name:
            raise UserError(f"{name} has no configs; leave out --dataset_config_name")
        corpus = Transfer(replace(args, dataset_config_name=name)).build()
        return [_built(replace(corpus, provenance=replace(corpus.provenance, config=None)))]
    if name and args.files:
        raise UserError(f"--dataset_name {name} and --{next(iter(args.files))}_file name two sources; give one")
    if name in BUILDERS:
        return [_built(_build_by_name(name, args, stage))]
    _refuse_builder_flags(args)
    if not (name or args.files):
        raise UserError("no data: give --dataset_name, or --train_file, --validation_file or --test_file")
    parts = [_load_folder_or_repository(name, args, stage)] if name else read_flagged_files(args, stage)
    if args.antonyms and all(part.tables and "candidates" in part.corpus.columns for part in parts):
        raise UserError(f"{parts[0].corpus.provenance.name}: the candidates are given, so --antonyms would do nothing")
    return parts


def _built(corpus: Corpus) -> Part:
    if (question := _QUESTIONS.get(corpus.provenance.name)) and "candidates" in corpus.columns:
        corpus = replace(corpus, splits={split: asking(rows, question) for split, rows in corpus.splits.items()})
    return Part(corpus)


def _refuse_builder_flags(args: DataArguments) -> None:
    if args.sample or args.data_dir:
        flag = "--sample" if args.sample else "--data_dir"
        raise UserError(f"{flag} needs a --dataset_name out of {', '.join([*BUILDERS, *TRANSFER_TASKS])}")


def _build_by_name(name: str, args: DataArguments, stage: StageRows) -> Corpus:
    # As with `load_dataset(name)`, a folder of that name comes before a download.
    folder = args.data_dir or name
    if not args.sample and is_built(folder):
        if (built := read_built(folder).name) != name:
            raise UserError(f"this folder holds {built}, not {name}", file=str(folder))
        corpus = _load_built(Path(folder), args, stage)
        if not args.data_dir and corpus.provenance.origin == "sample":
            raise UserError(
                f"the folder ./{name} holds the model-written sample, not the real data; to use it pass --sample or "
                f"--dataset_name ./{name}, and for the real data move it away or pass --data_dir"
            )
        was_miscounted = (
            corpus.difference and read_built(folder).config(corpus.provenance.config or "default").difference is None
        )
        if args.data_dir or not was_miscounted:
            logger.info("Using %s from the folder %s", corpus.provenance.describe(), Path(folder).resolve())
            return corpus
        logger.warning("Building %s again from its source; to use the folder, pass --dataset_name ./%s", name, name)
    builder = BUILDERS[name]
    return builder(replace(args, dataset_config_name=stage.config(list(builder.CONFIGS), args))).build()


def is_hub_id(name: str) -> bool:
    """By its form alone. `./mine` and `/mine` have one slash too, but are paths."""
    return name.count("/") == 1 and not name.startswith(("/", ".", "~")) and not name.endswith("/")


def _load_folder_or_repository(name: str, args: DataArguments, stage: StageRows) -> Part:
    if is_built(name):
        return _built(_load_built(Path(name), args, stage))
    if Path(name).is_file():
        raise UserError(f"{name}: a file; pass it as --train_file, not as --dataset_name")
    if not Path(name).is_dir():
        if not is_hub_id(name):
            known = ", ".join([*BUILDERS, *TRANSFER_TASKS])
            raise UserError(f"unknown data set {name!r}: give a folder, a Hub id (owner/name), or one of {known}")
        if snapshot := downloading.fetch_record(name):
            downloading.fetch_config(name, snapshot, stage.config(list(read_built(snapshot).configs), args))
            return _built(_load_built(snapshot, args, stage))
    elif files := folder_files(Path(name), args.dataset_config_name):
        return read_files(files, Path(name).resolve().name, args, stage)
    return read_foreign_dataset(name, args, stage)


def _load_built(folder: Path, args: DataArguments, stage: StageRows) -> Corpus:
    config = stage.config(list(read_built(folder).configs), args)
    if args.antonyms and config == "pref":
        raise UserError(f"{folder} is already built, so --antonyms would do nothing; give it to `hf-storal data build`")
    if args.cpt_flag and config == "cpt" and not stage.ignores_tasks:
        raise UserError(
            f"{folder} is already built, so {args.cpt_flag} would do nothing; give it to `hf-storal data build`, "
            "or name the source with --data_dir"
        )
    corpus = load_built(folder, config)
    if args.task in GENERATION_TASKS and config != args.task:
        logger.info("Building %s from the config %s of %s", args.task, config, folder)
    is_drawn = stage.uses_seed(corpus, config, args) or args.max_train_samples or args.max_eval_samples
    if args.build_seed and not is_drawn:
        raise UserError(
            f"{folder} is already built, so --build_seed would do nothing; give it to `hf-storal data build`"
        )
    return corpus
