"""A stage's options, from flags, YAML or Python. All go through one parser, so all are typed and checked alike."""

import contextlib
import dataclasses
import enum
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from hf_storal.data.arguments import DataArguments
from hf_storal.data.further_tests import set_apart
from hf_storal.errors import UserError
from hf_storal.inference.identity import commits_behind, identity_of
from hf_storal.inference.loading.hub_files import Unavailable, optional_file
from hf_storal.inference.open import pipeline_identity
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.inference.retrieval import TEXTS_FILE
from hf_storal.parsing import Parser, parse_stage
from hf_storal.stages.kinds import KINDS
from hf_storal.store.digests import digest_file
from hf_storal.store.records import STAGE_FILE, StageRecord

DATA_KEYS = frozenset(field.name for field in dataclasses.fields(DataArguments))
INPUT_PATHS = (
    "model_name_or_path",
    "dataset_name",
    "data_dir",
    "train_file",
    "validation_file",
    "test_file",
    "transfer_tasks",
    "antonyms",
    "retriever",
    "teacher",
    "teacher_writer",
)
# Options that change neither the weights nor the results, so changing one redoes nothing.
INCIDENTAL_PREFIXES = ("hub_", "logging_", "log_", "save_", "dataloader_", "ddp_", "trackio_", "do_")
INCIDENTAL = {"output_dir", "push_to_hub", "disable_tqdm", "report_to", "run_name", "project", "local_rank", "use_cpu"}
INCIDENTAL |= {"max_batch_tokens", "per_device_eval_batch_size", "model_name_or_path", "members", "scores_dir"}
INCIDENTAL |= {"push_index", "teacher", "teacher_writer", "teacher_cache"}


@cache
def parser_for(kind: str) -> Parser:
    parser = Parser(
        [DataArguments, KINDS[kind].config], prog=f"hf-storal {kind}", usage="%(prog)s [SETTINGS.yaml] [flags]"
    )
    if KINDS[kind].has_checkpoint:
        parser.add_argument(
            "--model_name_or_path", help="A Hub id, a model's folder, or an earlier stage's output_dir."
        )
    return parser


@cache
def defaults_of(kind: str) -> dict[str, Any]:
    return vars(parser_for(kind).parse_args([]))


def expand_home(path: str | list[str]) -> str | list[str]:
    """A list of one path becomes that path, so that a lone file is recorded alike however it was given."""
    if isinstance(path, list):
        return expand_home(path[0]) if len(path) == 1 else [str(expand_home(each)) for each in path]
    return os.path.expanduser(path)  # noqa: PTH111 - Path would also drop the `./` that marks a folder


def affects_result(key: str) -> bool:
    return key == "dataloader_drop_last" or not (key in INCIDENTAL or key.startswith(INCIDENTAL_PREFIXES))


@dataclass(frozen=True)
class Stage:
    """One stage's settings, typed and checked. `Stage.parse` makes one.

    Args:
        kind: A name in `KINDS`.
        options: The settings that differ from the defaults, by their flags' names.
        chosen: The names of those that the user gave, if the others come from a bundled recipe.

    Example:
        ```python
        settings = {"model_name_or_path": "google-t5/t5-small", "train_file": "train.csv", "output_dir": "runs/cpt"}
        record = run_stage(Stage.parse("choice", settings))
        ```
    """

    kind: str
    options: dict[str, Any]
    chosen: frozenset[str] | None = None

    @classmethod
    def parse(cls, kind: str, settings: Mapping[str, Any], flags: list[str] | None = None) -> "Stage":
        """Flags overrule settings."""
        if kind not in KINDS:
            raise UserError(f"kind must be one of {', '.join(KINDS)}")
        defaults = defaults_of(kind)
        parsed = parse_stage(parser_for(kind), settings, flags or [])
        # The shell leaves `~` alone in YAML and after `=`, and Trainer expands it, so the guards must too.
        parsed |= {key: expand_home(parsed[key]) for key in (*INPUT_PATHS, "output_dir") if parsed.get(key)}
        if isinstance(parsed["transfer_tasks"], str):
            parsed["transfer_tasks"] = [parsed["transfer_tasks"]]
        return cls(kind, {key: value for key, value in parsed.items() if value != defaults[key]})

    @property
    def model(self) -> str:
        return str(self.options.get("model_name_or_path", ""))

    @cached_property
    def commits(self) -> dict[str, str]:
        """Of the Hub models that its weights are made from, looked up once so that a run sees one of each."""
        return commits_behind(KINDS[self.kind].starts(self.model, self.config), self.config.hub_token)

    @cached_property
    def published_identity(self) -> str:
        """A Hub model's id and, if a stage made it, which push of it this is."""
        with contextlib.suppress(Unavailable):  # loading the model reports this
            hub = {"revision": self.commits.get(self.model, self.config.model_revision), "token": self.config.hub_token}
            if record := optional_file(self.model, STAGE_FILE, **hub):
                retrieves = StageRecord.load(record.parent).settings.get("retrieve")
                lacks_index = retrieves and not optional_file(self.model, TEXTS_FILE, **hub)
                return f"{self.model}@{digest_file(record)}" + (" without its index" if lacks_index else "")
        return self.model

    @property
    def judges(self) -> dict[str, str]:
        """The identity of each that is at hand."""
        found = {}
        for name in KINDS[self.kind].judges(self.config):
            with contextlib.suppress(Unavailable):
                found[name] = pipeline_identity(name)
        return found

    def source(self, split: str) -> str:
        """What messages call a split: its file, if its rows are that file's rows."""
        if further := set_apart(self.data)[1].get(split):
            return further
        if self.data.transfer_tasks:
            return f"the {split} rows"
        if self.data.is_mixture and split != "test":
            return f"{' + '.join(self.data.paths.get(split) or self.data.paths.get('train', []))} ({split} split)"
        path = set_apart(self.data)[0].files.get(split)
        if path and not (self.data.task or self.data.max_train_samples or self.data.max_eval_samples):
            return path
        return f"{path or self.data.dataset_name or ' + '.join(self.data.paths.get('train', []))} ({split} split)"

    @cached_property
    def data(self) -> DataArguments:
        return DataArguments(**{key: value for key, value in self.options.items() if key in DATA_KEYS})

    @cached_property
    def config(self) -> Any:
        """The trainer's arguments. The stage does its own pushing."""
        others = DATA_KEYS | {"model_name_or_path", "push_to_hub"}
        return KINDS[self.kind].config(**{key: value for key, value in self.options.items() if key not in others})

    @property
    def settings(self) -> dict[str, Any]:
        """The chosen training options that the result depends on. A retriever's folder goes by its content."""
        return recorded(self.options)

    @property
    def all_settings(self) -> dict[str, Any]:
        """The same, and those that were left at their defaults."""
        return dict(json.loads(json.dumps(recorded(defaults_of(self.kind) | self.options), default=str)))


def recorded(options: dict[str, Any]) -> dict[str, Any]:
    settings = {
        key: value.value if isinstance(value, enum.Enum) else value
        for key, value in options.items()
        if key not in DATA_KEYS and affects_result(key)
    }
    if (retriever := settings.get("retriever")) and Path(retriever).is_dir():
        settings["retriever"] = identity_of(Member(retriever, is_local=True))
    return settings
