"""From `--dataset_name` or the file flags to rows."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hf_storal.data.arguments import CHOICE_TASKS, GENERATION_TASKS, TASKS, DataArguments, DataStage
from hf_storal.data.builders import downloading
from hf_storal.data.builders.building import BUILDERS
from hf_storal.data.builders.folder import is_built, load_built, read_built
from hf_storal.data.builders.transfer import TRANSFER_TASKS, Transfer
from hf_storal.data.corpus import Corpus, asking
from hf_storal.data.user_rows import folder_files, read_files, read_foreign_dataset
from hf_storal.errors import UserError
from hf_storal.text.words import ENDING

logger = logging.getLogger(__name__)


# A built data set stores no question, so that its columns stay those that were published.
_QUESTIONS = {"story-cloze": ENDING, "swag": ENDING}


def find_corpus(args: DataArguments, stage: DataStage) -> Corpus:
    corpus = _find(args, stage)
    if (question := _QUESTIONS.get(corpus.provenance.name)) and "candidates" in corpus.columns:
        return replace(corpus, splits={split: asking(rows, question) for split, rows in corpus.splits.items()})
    return corpus


def _find(args: DataArguments, stage: DataStage) -> Corpus:
    name = args.dataset_name
    if name in TRANSFER_TASKS:
        if args.dataset_config_name:
            raise UserError(f"{name} has no configs; leave out --dataset_config_name")
        corpus = Transfer(replace(args, dataset_config_name=name)).build()
        return replace(corpus, provenance=replace(corpus.provenance, config=None))
    if name and args.files:
        raise UserError(f"--dataset_name {name} and --{next(iter(args.files))}_file name two sources; give one")
    if name in BUILDERS:
        return _build_by_name(name, args, stage)
    refuse_builder_flags(args)
    if args.files:
        return read_files(args.files, Path(next(iter(args.files.values()))).name, args, stage)
    if not name:
        raise UserError("no data: give --dataset_name, or --train_file, --validation_file or --test_file")
    return _load_folder_or_repository(name, args, stage)


def refuse_builder_flags(args: DataArguments) -> None:
    if args.sample or args.data_dir:
        flag = "--sample" if args.sample else "--data_dir"
        raise UserError(f"{flag} needs a --dataset_name out of {', '.join([*BUILDERS, *TRANSFER_TASKS])}")


def _build_by_name(name: str, args: DataArguments, stage: DataStage) -> Corpus:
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
    return builder(replace(args, dataset_config_name=_config(list(builder.CONFIGS), args, stage))).build()


def is_hub_id(name: str) -> bool:
    """By its form alone. `./mine` and `/mine` have one slash too, but are paths."""
    return name.count("/") == 1 and not name.startswith(("/", ".", "~")) and not name.endswith("/")


def _load_folder_or_repository(name: str, args: DataArguments, stage: DataStage) -> Corpus:
    if is_built(name):
        return _load_built(Path(name), args, stage)
    if Path(name).is_file():
        raise UserError(f"{name}: a file; pass it as --train_file, not as --dataset_name")
    if not Path(name).is_dir():
        if not is_hub_id(name):
            known = ", ".join([*BUILDERS, *TRANSFER_TASKS])
            raise UserError(f"unknown data set {name!r}: give a folder, a Hub id (owner/name), or one of {known}")
        if snapshot := downloading.fetch_record(name):
            downloading.fetch_config(name, snapshot, _config(list(read_built(snapshot).configs), args, stage))
            return _load_built(snapshot, args, stage)
    elif files := folder_files(Path(name), args.dataset_config_name):
        return read_files(files, Path(name).resolve().name, args, stage)
    return read_foreign_dataset(name, args, stage)


def _load_built(folder: Path, args: DataArguments, stage: DataStage) -> Corpus:
    config = _config(list(read_built(folder).configs), args, stage)
    if args.antonyms and config == "pref":
        raise UserError(f"{folder} is already built, so --antonyms would do nothing; give it to `hf-storal data build`")
    corpus = load_built(folder, config)
    is_split_here = list(corpus.splits) == ["train"]
    if stage == "generation":
        draws_from_pairs = is_split_here or (args.task == "mo2st" and config != args.task)
        if config != args.task:
            logger.info("Building %s from the config %s of %s", args.task, config, folder)
    else:
        draws_from_pairs = "moral" in corpus.columns and (stage != "continual" or is_split_here)
    if args.build_seed and not (draws_from_pairs or args.max_train_samples or args.max_eval_samples):
        raise UserError(
            f"{folder} is already built, so --build_seed would do nothing; give it to `hf-storal data build`"
        )
    return corpus


def _config(configs: Sequence[str], args: DataArguments, stage: DataStage) -> str:
    given = args.dataset_config_name
    if stage == "continual":
        return given or ("unlabeled" if "unlabeled" in configs else configs[0])
    # A generation stage can take the right answers of a choice task.
    if args.task and given in (GENERATION_TASKS if stage == "generation" else TASKS) and given != args.task:
        raise UserError(f"--task {args.task} and --dataset_config_name {given} disagree; give one")
    if stage == "generation" and given in (None, "pairs", args.task):
        return next((config for config in (args.task, "pairs") if config and config in configs), configs[0])
    # Asking for a task that was not built is an error later, unless there are pairs to build it from.
    if args.task and given in (None, "pairs") and (args.task in configs or configs[0] in CHOICE_TASKS):
        return args.task
    return given or configs[0]
