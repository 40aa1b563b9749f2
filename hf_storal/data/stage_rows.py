"""What each kind of stage takes from a source, and how that becomes its rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from hf_storal.data.arguments import CHOICE_TASKS, GENERATION_TASKS, TASKS, DataArguments, DataStage
from hf_storal.data.corpus import Corpus
from hf_storal.data.files import kinds
from hf_storal.data.files.choice_layout import candidate_keys
from hf_storal.data.files.kinds import Asked, RowKind, Rows, kind_of
from hf_storal.data.files.table import Table
from hf_storal.data.mixtures import Part
from hf_storal.data.shaping import as_choices, as_generation, as_texts, unsuited, without_later_tests
from hf_storal.data.unlabelled import as_unlabelled, without_labels
from hf_storal.errors import UserError


class StageRows:
    """As it stands, for a stage that learns from candidates or classes."""

    name: ClassVar[DataStage]
    needs_every_label: ClassVar[bool] = False  # or rows with none are left out and counted
    has_groups: ClassVar[bool] = False  # whether --group_by applies
    has_several_tasks: ClassVar[bool] = False
    ignores_tasks: ClassVar[bool] = False  # so that a recipe's defaults may hold a later stage's flags
    refused_tasks: ClassVar[tuple[str, ...]] = GENERATION_TASKS
    given_kinds: ClassVar[tuple[RowKind, ...]] = (kinds.CHOICE, kinds.PAIR)  # that it reads, the usual one first

    def checked(self, args: DataArguments) -> DataArguments:
        """With the task that this stage builds. Flags that do not suit it are refused."""
        if args.transfer_tasks and not self.has_several_tasks:
            raise UserError(f"--transfer_tasks is for a transfer stage, not a {self.name} stage")
        if args.task in self.refused_tasks:
            other = "generation" if args.task in GENERATION_TASKS else "choice"
            own = " or ".join(task for task in TASKS if task not in self.refused_tasks)
            raise UserError(f"--task {args.task} is for a {other} stage; a {self.name} stage takes {own}")
        return args

    def open(self, path: str, args: DataArguments) -> Table:
        return Table.open(path, args, args.group_by or ())

    def kind_in(self, table: Table, args: DataArguments, is_alone: bool) -> RowKind:
        """What to read a table as. `is_alone` if there are only training rows."""
        kind = kind_of(table)
        if kind in self.given_kinds or not table.file:
            return kind
        return kinds.PAIR if args.task else self.given_kinds[0]  # so that the message names the missing column

    def read(self, kind: RowKind, table: Table, asked: Asked, split: str) -> Rows:
        """With `needs_every_label`, a test file may still have no labels at all, but a gap among them is a mistake."""
        if not self.needs_every_label:
            return kind.read(table, asked)
        if split == "test" and not (rows := kind.read(table, asked)).without_unlabelled().dropped:
            return rows
        return kind.read(table, replace(asked, labelled=True))

    def config(self, configs: Sequence[str], args: DataArguments) -> str:
        """Which of a data set's configs to read."""
        given = args.dataset_config_name
        _refuse_disagreement(args, TASKS)
        # Asking for a task that was not built is an error later, unless there are pairs to build it from.
        if args.task and given in (None, "pairs") and (args.task in configs or configs[0] in CHOICE_TASKS):
            return args.task
        return given or configs[0]

    def uses_seed(self, built: Corpus, config: str, args: DataArguments) -> bool:
        """Whether it draws anything from a data set that is already built."""
        return "moral" in built.columns

    def builds_cpt(self, corpus: Corpus, args: DataArguments) -> bool:
        """Whether it makes CPT's wrong candidates for these rows."""
        return "moral" in corpus.columns and args.task == "cpt"

    def shaped(self, parts: list[Part], args: DataArguments) -> list[Part]:
        """Training pairs that come alone are split, unless other files hold the other splits."""
        may_split = {split for part in parts for split in part.corpus.splits} == {"train"}
        return [replace(part, corpus=self.derive(part.corpus, args, may_split)) for part in parts]

    def derive(self, corpus: Corpus, args: DataArguments, may_split: bool) -> Corpus:
        return as_choices(corpus, args, may_split)

    def beside(self, corpus: Corpus, parts: list[Part], further_tests: list[Part]) -> Corpus:
        """Its rows, given that it has further test files."""
        return corpus

    def gives(self, corpus: Corpus) -> str:
        """`StageData.kind`"""
        return "choice" if "candidates" in corpus.columns else "classification"


class Choice(StageRows):
    name: ClassVar[DataStage] = "choice"
    needs_every_label, has_groups = True, True

    def kind_in(self, table: Table, args: DataArguments, is_alone: bool) -> RowKind:
        kind = super().kind_in(table, args, is_alone)
        has_distractors = kind is kinds.PAIR and not args.task and candidate_keys(table.first, args)
        return kinds.CHOICE if has_distractors else kind


class Distill(Choice):
    """Its training rows need no labels, nor even candidates. The others are a choice stage's."""

    name = "distill"

    def kind_in(self, table: Table, args: DataArguments, is_alone: bool) -> RowKind:
        return kind_of(table) if kind_of(table).has_stories else kinds.TEXT

    def read(self, kind: RowKind, table: Table, asked: Asked, split: str) -> Rows:
        if split == "train":
            return Rows(without_labels(table))
        is_pair = kind_of(table) is kinds.PAIR and not candidate_keys(table.first, table.options)
        return super().read(kinds.PAIR if is_pair else kinds.CHOICE, table, asked, split)

    def uses_seed(self, built: Corpus, config: str, args: DataArguments) -> bool:
        return "candidates" not in built.columns

    def builds_cpt(self, corpus: Corpus, args: DataArguments) -> bool:
        return args.task != "pref" and any("candidates" not in rows.column_names for rows in corpus.splits.values())

    def derive(self, corpus: Corpus, args: DataArguments, may_split: bool) -> Corpus:
        return as_unlabelled(corpus, args)


class Transfer(StageRows):
    name, has_several_tasks = "transfer", True
    given_kinds = (kinds.CLASSIFICATION, kinds.CHOICE, kinds.PAIR)

    def derive(self, corpus: Corpus, args: DataArguments, may_split: bool) -> Corpus:
        if {"target", "moral", "candidates"} & set(corpus.columns):
            return as_choices(corpus, args, may_split)
        if corpus.label_names is None:
            raise unsuited(corpus, "labelled rows")
        return corpus


class Generation(StageRows):
    name, refused_tasks = "generation", CHOICE_TASKS

    def checked(self, args: DataArguments) -> DataArguments:
        super().checked(args)
        if args.antonyms:
            raise UserError("a generation stage has no candidates, so --antonyms would do nothing")
        named = args.dataset_config_name if args.dataset_config_name in GENERATION_TASKS else None
        return replace(args, task=args.task or named or GENERATION_TASKS[0])

    def kind_in(self, table: Table, args: DataArguments, is_alone: bool) -> RowKind:
        return kinds.Generation(str(args.task))

    def config(self, configs: Sequence[str], args: DataArguments) -> str:
        _refuse_disagreement(args, GENERATION_TASKS)  # it can take the right answers of a choice task
        if args.dataset_config_name in (None, "pairs", args.task):
            return next((config for config in (args.task, "pairs") if config and config in configs), configs[0])
        return str(args.dataset_config_name)

    def uses_seed(self, built: Corpus, config: str, args: DataArguments) -> bool:
        return list(built.splits) == ["train"] or (args.task == "mo2st" and config != args.task)

    def derive(self, corpus: Corpus, args: DataArguments, may_split: bool) -> Corpus:
        return as_generation(corpus, args, may_split)

    def gives(self, corpus: Corpus) -> str:
        return "generation"


class Continual(StageRows):
    name, refused_tasks, ignores_tasks = "continual", (), True

    def open(self, path: str, args: DataArguments) -> Table:
        return super().open(path, args.for_corpus(path))

    def kind_in(self, table: Table, args: DataArguments, is_alone: bool) -> RowKind:
        """With --task, lone pairs must be fit to split, as a later stage needs them to be."""
        return kinds.PAIR if kind_of(table) is kinds.PAIR and is_alone and args.task else kinds.TEXT

    def config(self, configs: Sequence[str], args: DataArguments) -> str:
        return args.dataset_config_name or ("unlabeled" if "unlabeled" in configs else configs[0])

    def uses_seed(self, built: Corpus, config: str, args: DataArguments) -> bool:
        return "moral" in built.columns and list(built.splits) == ["train"]

    def shaped(self, parts: list[Part], args: DataArguments) -> list[Part]:
        return as_texts(parts, args)

    def beside(self, corpus: Corpus, parts: list[Part], further_tests: list[Part]) -> Corpus:
        return without_later_tests(corpus, parts, further_tests)

    def gives(self, corpus: Corpus) -> str:
        return "text"


STAGE_ROWS: dict[str, StageRows] = {
    stage.name: stage for stage in (Continual(), Transfer(), Choice(), Generation(), Distill())
}


def _refuse_disagreement(args: DataArguments, tasks: Sequence[str]) -> None:
    if args.task and args.dataset_config_name in tasks and args.dataset_config_name != args.task:
        raise UserError(f"--task {args.task} and --dataset_config_name {args.dataset_config_name} disagree; give one")
