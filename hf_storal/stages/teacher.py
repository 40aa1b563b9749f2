"""A teacher's morals and scores. Both are added to JSON Lines files as they come, so that none is paid for twice."""

import contextlib
import json
import logging
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from accelerate.utils import gather_object
from huggingface_hub import constants

from hf_storal.errors import UserError
from hf_storal.inference.file_job import in_batches
from hf_storal.inference.open import DEFAULT, open_picker
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.inference.pickers.cached import Cached
from hf_storal.inference.pickers.picker import Options, Question, Result, RowError, score_each
from hf_storal.inference.writer.choosing import NothingWritten
from hf_storal.inference.writer.facade import Writer
from hf_storal.inference.writer.generator import CannotWrite
from hf_storal.inference.writer.open import load_writer, writer_identity
from hf_storal.models.ranking import digest_texts
from hf_storal.progress import progress_bar
from hf_storal.store.replacing import naming_failures
from hf_storal.training.distill_trainer import DistillConfig

logger = logging.getLogger(__name__)

ROWS_AT_ONCE = 16  # the most that a kill loses
SECOND_TRY_DRAFTS = 4
SEED = 0  # of the drafts. With the stage's own, another seed would pay for every moral again
TRIAL_ROWS = 32  # if the teacher can do none of the first so many, the rest are not tried


def teacher_of(config: DistillConfig) -> str:
    return config.teacher or DEFAULT


def writer_of(config: DistillConfig) -> str:
    return config.teacher_writer or Member.parse(teacher_of(config)).model


class Teacher:
    """It loads no weights for what its cache holds. Processes share the rows, so all of them must ask it the same."""

    def __init__(self, config: DistillConfig, source: str) -> None:
        self.config, self.source = config, source
        usual = Path(constants.HF_ASSETS_CACHE, "hf-storal", "teachers")
        self.folder = Path(config.teacher_cache).expanduser() if config.teacher_cache else usual
        with naming_failures(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
        self.device = str(config.device) if config.use_cpu or config.world_size > 1 else None
        picker = open_picker(teacher_of(config), options=Options(self.device, config.teacher_precision))
        self.picker = Cached(picker, self.folder)
        logger.info("the teacher's work is kept in %s", self.folder)

    @cached_property
    def writer(self) -> Writer:
        """It lasts as long as the picker, so that the two share one copy of the weights."""
        config = self.config
        options: dict[str, Any] = {"device": self.device, "precision": config.teacher_precision}
        return load_writer(writer_of(config), ranker=teacher_of(config), task="st2mo", **options)

    def morals(self, stories: Sequence[str]) -> dict[str, str | UserError]:
        config = self.config
        settings = {"drafts": config.teacher_drafts, "seed": SEED, "precision": config.teacher_precision}
        path = self.folder / f"morals-{writer_identity(writer_of(config), teacher_of(config), **settings)[:16]}.jsonl"
        known = read_morals(path)

        def recalled(moral: str) -> str | UserError:
            return moral or NothingWritten("the teacher wrote no sound moral", "nothing_written")

        def write(part: list[str]) -> list[str | UserError]:
            new = [story for story in part if digest_texts(story) not in known]
            found = dict(zip(new, self._write(new), strict=True))
            add_morals(path, {story: moral for story, moral in found.items() if isinstance(moral, str)})
            own = [found[story] if story in found else known[digest_texts(story)] for story in part]
            return [recalled(moral) if isinstance(moral, str) else moral for moral in own]

        distinct = list(dict.fromkeys(stories))
        return dict(zip(distinct, self._shared(distinct, write, "the teacher writes morals"), strict=True))

    def scores(self, questions: list[Question]) -> list[Result]:
        return self._shared(questions, lambda part: score_each(self.picker, part), "the teacher scores rows")

    def _write(self, stories: list[str]) -> list[str | UserError]:
        """A lone draft is the likeliest one. A story with no sound draft gets a second try, and then an empty moral."""
        found: dict[str, Any] = {story: self._language_fault(story) for story in stories}
        waiting, drafts = [story for story in stories if not found[story]], self.config.teacher_drafts
        for draw, count in ((SEED, drafts), (SEED + 1, max(drafts, SECOND_TRY_DRAFTS))):
            if waiting:
                written = self.writer.write(waiting, draw, 1, count, 0 if count == 1 else None, are_stories=True)
                found.update(zip(waiting, written, strict=True))
            waiting = [story for story in waiting if isinstance(found[story], NothingWritten)]
        found |= {story: [{"moral": ""}] for story in waiting}
        return [own if isinstance(own, UserError) else own[0]["moral"] for own in found.values()]

    def _language_fault(self, story: str) -> RowError | None:
        try:
            self.writer.generator.check_language(story)
        except CannotWrite as error:
            return RowError.of(error)
        return None

    def _shared(self, items: list[Any], answer: Callable[[list[Any]], list[Any]], doing: str) -> list[Any]:
        rank, world = self.config.process_index, self.config.world_size
        own, found = items[rank::world], []
        with progress_bar(doing, len(own), self.config.disable_tqdm or rank > 0) as bar:
            for part in in_batches(own, self.picker.rows_at_once or ROWS_AT_ONCE):
                found += answer(part)
                bar.update(len(part))
                if len(found) >= min(TRIAL_ROWS, len(items)) and all(isinstance(each, UserError) for each in found):
                    cause = f"the teacher failed on all of the first {len(found)} rows; the first: {found[0].cause}"
                    raise UserError(cause, file=self.source)
        shares = gather_object([found]) if world > 1 else [found]
        return [shares[at % world][at // world] for at in range(len(items))]


def read_morals(path: Path) -> dict[str, str]:
    """By their stories' digests."""
    known = {}
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with contextlib.suppress(ValueError, TypeError, KeyError):  # a line that a kill cut short
            row = json.loads(line)
            known[row["story"]] = str(row["moral"])
    return known


def add_morals(path: Path, morals: dict[str, str]) -> None:
    """Each line begins with its line break, which ends one that a kill cut short."""
    rows = ({"story": digest_texts(story), "moral": moral} for story, moral in morals.items())
    if lines := "".join("\n" + json.dumps(row, ensure_ascii=False) for row in rows):
        with naming_failures(path), path.open("ab") as file:
            file.write(lines.encode(errors="replace"))
