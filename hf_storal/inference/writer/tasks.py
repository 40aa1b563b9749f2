"""The table of writing tasks, and what a checkpoint remembers of the one that it learnt."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

from hf_storal.data.files.row_record import is_blank
from hf_storal.data.tasks.st2mo_and_mo2st import split_source, story_source
from hf_storal.errors import UserError
from hf_storal.inference.engine.sampling import Sampling
from hf_storal.inference.pickers.blend_record import is_plainly_chinese
from hf_storal.inference.writer.asking import gist_brief, kind_brief, kind_named, moral_brief
from hf_storal.inference.writer.choosing import NothingWritten, best_morals
from hf_storal.inference.writer.cleaning import clean
from hf_storal.inference.writer.generator import Brief, Generator
from hf_storal.models import ModelError
from hf_storal.models.layouts import Prompt
from hf_storal.models.scorer_likelihood import CHINESE, ENGLISH
from hf_storal.models.texts import as_list, is_chinese, tidy
from hf_storal.text.scripts import is_traditional, simplified, traditional
from hf_storal.text.sentences import first_sentence

CONFIG_KEY = "moral_writing"
VERSION = 2  # of how drafts are asked for and chosen, so that a stopped job does not mix two ways
MAX_DRAFTS = 64
ASK_FOR_STORY = "请根据以上的寓意、开头和大纲续写故事："

Written = list[dict[str, Any]]


def check_drafts(count: Any) -> None:
    if count is not None and not (isinstance(count, Integral) and 1 <= int(count) <= MAX_DRAFTS):
        raise ModelError(f"num_samples must be a whole number from 1 to {MAX_DRAFTS}, not {count!r}")


class StoryToMoral:
    reads, writes = "story", "moral"
    english, chinese = ENGLISH, CHINESE
    max_tokens, sampling = 100, Sampling(temperature=0.7, top_k=40)  # STORAL's
    drafts = 6  # that the pipeline writes for a row
    is_one_line = True

    def asked_of(self, generator: Generator, writing: "Writing") -> "StoryToMoral":
        """A chat model gets examples, unless the user has a prompt of their own."""
        return AskedMoral() if generator.is_assistant and self.is_one_line and not writing.prompt else self

    def refusals(self, generator: Generator, sources: Sequence[str]) -> list[UserError | None]:
        """For each source, why nothing is to be written for it."""
        return [None] * len(sources)

    def brief(self, source: str, writing: "Writing") -> Brief:
        prompt = self.chinese if is_chinese(source) else self.english
        if writing.prompt:
            prompt = Prompt(writing.prompt, writing.prompt, prompt.is_chinese)
        return Brief(source, prompt, writing.max_target_length or self.max_tokens, 1 if self.is_one_line else None)

    def briefs(self, sources: Sequence[str], hinted: Sequence[str], writing: "Writing") -> list[Brief]:
        """A row's own text decides its drafts, and not the hints that retrieval adds."""
        return [
            replace(self.brief(text, writing), drawn_by=own if text != own else "")
            for own, text in zip(map(tidy, sources), hinted, strict=True)
        ]

    def gist(self, source: str, writing: "Writing") -> Brief:
        """For a text that is searched with, and never shown."""
        return self.brief(source, writing)

    def cleaned(self, draft: str, brief: Brief, writing: "Writing") -> str:
        """A model that never learnt where a moral ends would go on and on."""
        text = clean(draft, brief.prompt, self.is_one_line)
        return first_sentence(text)[0] if self.is_one_line and not writing.is_trained else text

    def source_of(self, row: Mapping[str, Any]) -> str:
        if not isinstance(row.get(self.reads), str):
            raise ModelError(f"expected a text, or one under {self.reads!r}", "unusable")
        if not row[self.reads].strip():
            raise ModelError(f"the {self.reads} is empty", f"empty_{self.reads}")
        return str(row[self.reads])

    def key_of(self, source: str) -> str:
        """The part of a source that retrieval searches with."""
        return source

    def hint_of(self, row: Mapping[str, Any]) -> str:
        """What a training row gives to its neighbours."""
        return str(row["target"])

    def story_of(self, row: Mapping[str, Any]) -> str:
        return str(row["source"])

    def finish(
        self, sources: Sequence[str], drafts: list[list[str]], ranker: Callable[[], Any]
    ) -> list[Written | UserError]:
        return best_morals(sources, drafts, ranker)


class AskedMoral(StoryToMoral):
    sampling = Sampling(temperature=0.7, top_k=40, top_p=0.9)

    def refusals(self, generator: Generator, sources: Sequence[str]) -> list[UserError | None]:
        """Asked for a recipe's moral, a model gives one."""
        answers = generator.generate(list(map(kind_brief, sources)), 1, 0, Sampling(temperature=0))
        kinds = [None if isinstance(answer, UserError) else kind_named(answer.texts[0]) for answer in answers]
        return [NothingWritten(f"this is no story: it reads as {kind}", "no_story") if kind else None for kind in kinds]

    def brief(self, source: str, writing: "Writing") -> Brief:
        brief = moral_brief(source)
        return replace(brief, max_tokens=writing.max_target_length or brief.max_tokens)

    def gist(self, source: str, writing: "Writing") -> Brief:
        return gist_brief(source)

    def finish(
        self, sources: Sequence[str], drafts: list[list[str]], ranker: Callable[[], Any]
    ) -> list[Written | UserError]:
        found = best_morals(list(map(simplified_if_chinese, sources)), drafts, ranker, is_strict=True)
        for story, written in zip(sources, found, strict=True):
            if isinstance(written, list) and is_plainly_chinese(story) and is_traditional(story):
                written[:] = [each | {"moral": traditional(each["moral"])} for each in written]
        return found


def simplified_if_chinese(story: str) -> str:
    return simplified(story) if is_plainly_chinese(story) else story


class MoralToStory(StoryToMoral):
    reads, writes = "moral", "story"
    english = Prompt("Go on with the story that has this moral, first sentence and outline.", "The story goes on:")
    chinese = Prompt(ASK_FOR_STORY, ASK_FOR_STORY, is_chinese=True)
    max_tokens, sampling = 512, Sampling(top_p=0.9)
    drafts = 1
    is_one_line = False

    def source_of(self, row: Mapping[str, Any]) -> str:
        given = {key: value for key, value in row.items() if not is_blank(value)}
        beginning, outline = given.get("beginning", ""), as_list(given.get("outline", []))
        if outline is None or not all(isinstance(text, str) for text in (beginning, *outline)):
            raise ModelError("beginning is a text, and outline a list of texts", "unusable")
        return story_source(super().source_of(row), beginning, outline)

    def key_of(self, source: str) -> str:
        """The moral as the source spells it, where a `#` of its own has another form."""
        return source.strip()[: len(split_source(source)[0])]

    def hint_of(self, row: Mapping[str, Any]) -> str:
        return ", ".join(row["outline"])

    def story_of(self, row: Mapping[str, Any]) -> str:
        return str(row["target"])

    def finish(
        self, sources: Sequence[str], drafts: list[list[str]], ranker: Callable[[], Any]
    ) -> list[Written | UserError]:
        """Whole stories, in the order in which they were drawn."""
        openings = [split_source(source)[1] + ("" if is_chinese(source) else " ") for source in sources]
        return [
            [{"story": (opening + rest).strip()} for rest in dict.fromkeys(written)]
            for opening, written in zip(openings, drafts, strict=True)
        ]


TASKS = {"st2mo": StoryToMoral(), "mo2st": MoralToStory()}


@dataclass(frozen=True)
class Writing:
    """Stored in the model's config, so that it is asked as it was trained."""

    task: str = "st2mo"
    prompt: str | None = None
    max_seq_length: int | None = None
    max_target_length: int | None = None
    is_trained: bool = False
    uses_retrieval: bool = False

    @classmethod
    def of(cls, config: dict[str, Any], task: str | None = None, **given: Any) -> Self:
        """What is not given is the checkpoint's own, if it learnt this task."""
        if task is not None and task not in TASKS:
            raise ModelError(f"task is {' or '.join(TASKS)}, not {task!r}")
        stored = cls(**config.get(CONFIG_KEY) or {})
        start = stored if task in (None, stored.task) else cls(str(task))
        return replace(start, **{key: value for key, value in given.items() if value is not None})
