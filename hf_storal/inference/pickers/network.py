"""A checkpoint as a picker: its scorer lays each row out as tokens, and an engine reads them."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from hf_storal.errors import UserError
from hf_storal.inference.engine.engine import Engine, open_engine
from hf_storal.inference.engine.precision import device_for, settle_precision
from hf_storal.inference.identity import commits_behind, identity_of
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.inference.pickers.memory import Memory
from hf_storal.inference.pickers.picker import BankScorer, Options, Picker, Question, Result, RowError, Scores, checked
from hf_storal.models import ModelError, MoralChoiceProcessor
from hf_storal.models.batching import Example
from hf_storal.models.layouts import IS_PLAIN, Row
from hf_storal.models.ranking import digest_texts
from hf_storal.models.scorer import Request

LaidOut = tuple[Example, bool]  # and whether its story was cut


class Tokenizing(Picker):
    """A picker that reads what a scorer lays out. A subclass supplies `logits` and `vectors`."""

    def __init__(self, processor: MoralChoiceProcessor, options: Options) -> None:
        if options.prompt and not (processor.scorer.takes_prompt or options.is_for_member):
            raise ModelError(f"scoring {processor.scoring!r} takes no prompt")
        self.processor, self.options = processor, options
        self.scorer, self.layouts = processor.scorer, processor.layouts
        self.is_quick_on_banks = self.scorer.is_quick_on_banks

    def logits(self, examples: list[Example]) -> list[Tensor | np.ndarray]:
        raise NotImplementedError

    def vectors(self, examples: list[Example]) -> list[tuple[np.ndarray, np.ndarray]]:
        """What the scorer's `vectors` gives for each."""
        raise NotImplementedError

    def score(self, questions: Sequence[Question]) -> list[Result]:
        rows = self.lay_out_each(questions)
        return with_logits(rows, self.logits([row[0] for row in rows if not isinstance(row, UserError)]))

    def for_bank(self, morals: list[str], rewrite: Callable[[str], str] = str) -> BankScorer | None:
        """The model reads each story as `rewrite` gives it."""
        from hf_storal.inference.pickers.network_bank import NetworkBank  # which opens a network of its own

        return NetworkBank(self, morals, rewrite) if self.scorer.compares_across_rows else None

    def cuts(self, question: Question) -> bool:
        return self.lay_out(question, independent=len(question.candidates) < 2)[1]

    def lay_out(self, question: Question, **options: Any) -> LaidOut:
        story, candidates = question.story, list(question.candidates)
        return self.processor.lay_out(
            self.layouts, story, candidates, self.scorer, question=question.question, **options
        )

    def lay_out_each(self, questions: Sequence[Question]) -> list[LaidOut | RowError]:
        rows = list(map(checked, questions))
        texts = [text for row in rows if isinstance(row, Question) for text in (row.story, *row.candidates)]
        with self.layouts.vocabulary.remembering(texts):
            return [self._lay_out_or_error(row) if isinstance(row, Question) else row for row in rows]

    def _lay_out_or_error(self, question: Question) -> LaidOut | RowError:
        try:
            laid_out = self.lay_out(question)
            self.check_language(question)
        except ModelError as error:
            return RowError.of(error)
        return laid_out

    def check_language(self, question: Question) -> None:
        self.layouts.vocabulary.check_rows([question.story], question.candidates)


class Network(Tokenizing):
    """Its weights are read when they are first needed."""

    def __init__(self, member: Member, options: Options, backbone: Backbone | None = None) -> None:
        self.member, self.memory = member, Memory()
        self.device = device_for(options.precision or "float32", options.device)
        self.precision = settle_precision(options.precision or "float32", self.device)
        length = member.max_length if options.max_seq_length is None else options.max_seq_length
        self.backbone = backbone or Backbone(member.model, member.commit)
        super().__init__(self.backbone.picking_processor(member.scoring, length, options.prompt), options)
        if options.keeps_prompts:
            self.processor.scorer_settings.pop(IS_PLAIN, None)
        self.peers: list[Network] = []  # those that must read the same part of a story, itself too

    @cached_property
    def engine(self) -> Engine:
        engine = open_engine(self.backbone, self.processor.scorer, self.precision, self.device)
        del self.backbone  # an adapter's holds a copy of the weights
        return engine

    @property
    def weights_identity(self) -> str:
        return digest_texts(identity_of(self.member), *commits_behind([self.member]).values(), self.precision)

    @cached_property
    def identity(self) -> str:  # type: ignore[override]
        member, peers = self.member, {f"beside {peer.scorer.name}" for peer in self.peers}
        named = identity_of(member), *commits_behind([member]).values(), member.scoring or "", self.precision
        # Earlier releases read a plain embedder or chat model otherwise, and their stored scores must not serve.
        settings = self.processor.scorer_settings
        is_read_anew = settings.get("joins_prompt") or self.layouts.is_chat(Row("", [], settings=settings))
        reading = [self.scorer.name] if is_read_anew else []
        reading += [f"length {member.max_length}"] if member.max_length else []
        return digest_texts(*named, *reading, *self.options.unusual(), *sorted(peers))

    def load(self) -> None:
        self.engine  # noqa: B018 - which opens it

    def forget_rows(self) -> None:
        self.memory.clear()

    def logits(self, examples: list[Example]) -> list[Tensor | np.ndarray]:
        return logits_of([Job(self, row, example) for row, example in enumerate(examples)])

    def vectors(self, examples: list[Example]) -> list[tuple[np.ndarray, np.ndarray]]:
        jobs = [Job(self, row, example) for row, example in enumerate(examples)]
        return list(map(self.scorer.vectors, examples, answers_to(jobs, list(map(self.scorer.requests, examples)))))

    def lay_out(self, question: Question, **options: Any) -> LaidOut:
        """On a decoder, scorers that keep different endings of a story could share none of its reading."""
        peers = [] if options.get("independent") else self.peers
        limits = [limit for peer in peers if (limit := peer._story_room(question))]
        if not limits:
            return super().lay_out(question, **options)
        return super().lay_out(question, story_tokens=min(limits))[0], True

    def _story_room(self, question: Question) -> int | None:
        """How many of the story's tokens it has room for, if not for all."""
        with contextlib.suppress(ModelError):  # which it reports when it scores the row
            example, was_cut = super().lay_out(question)
            if was_cut:
                return example["input_ids"].size - super().lay_out(question, story_tokens=1)[0]["input_ids"].size + 1
        return None


def share_reading(networks: list[Network]) -> None:
    """For networks of one checkpoint: each text is tokenised once, and on a decoder a story is cut in one place."""
    for network in networks:
        network.layouts.vocabulary = networks[0].layouts.vocabulary
    peers = [each for each in networks if "log_likelihoods" in each.scorer.needs and not each.layouts.looks_ahead]
    for network in peers if len(peers) > 1 else ():
        network.peers = peers


def score_together(pickers: Sequence[Picker], questions: Sequence[Question]) -> list[list[Result]]:
    """Each picker's results. The requests of those on one engine go through together, so a story is read once."""
    networks, jobs = [picker for picker in pickers if isinstance(picker, Network)], defaultdict(list)
    with contextlib.ExitStack() as stack:
        for network in networks:
            stack.enter_context(network.layouts.vocabulary.remembering())
        laid_out = {network: network.lay_out_each(questions) for network in networks}
    for network, rows in laid_out.items():
        for row, found in enumerate(rows):
            if not isinstance(found, UserError):
                jobs[network.engine].append(Job(network, row, found[0]))
    logits = defaultdict(list)
    for own in jobs.values():
        for job, values in zip(own, logits_of(own), strict=True):
            logits[job.network].append(values)
    return [
        with_logits(laid_out[picker], logits[picker]) if isinstance(picker, Network) else picker.score(questions)
        for picker in pickers
    ]


def with_logits(rows: list[LaidOut | RowError], logits: list[Any]) -> list[Result]:
    remaining = iter(logits)
    return [row if isinstance(row, UserError) else Scores(next(remaining), row[1]) for row in rows]


class Job(NamedTuple):
    network: Network
    row: int  # jobs of one row are about one story
    example: Example


def logits_of(jobs: list[Job]) -> list[Any]:
    """For jobs on one engine."""
    asked = [job.network.scorer.requests(job.example) for job in jobs]
    asked = [own if all(map(job.network.engine.serves, own)) else [] for job, own in zip(jobs, asked, strict=True)]
    logits, whole = {}, defaultdict(list)
    for at, (job, answers) in enumerate(zip(jobs, answers_to(jobs, asked), strict=True)):
        if answers:
            logits[at] = job.network.scorer.from_answers(job.example, answers)
        else:
            whole[job.network].append(at)
    for network, places in whole.items():
        found = network.engine.forward(network.scorer, [jobs[at].example for at in places], network.layouts.pad)
        logits.update(zip(places, found, strict=True))
    return [logits[at] for at in range(len(jobs))]


def answers_to(jobs: list[Job], asked: list[list[Request]]) -> list[list[Any]]:
    """What may recur, such as a candidate's prior or vector, is worked out once and remembered."""
    if not any(asked):
        return [[] for _ in jobs]
    engine = jobs[0].network.engine
    by_row: dict[int, list[Request]] = defaultdict(list)
    recurring: dict[Network, list[Request]] = defaultdict(list)
    for job, requests in zip(jobs, asked, strict=True):
        for request in requests:
            (recurring[job.network] if request.may_recur else by_row[job.row]).append(request)
    found = engine.answer(list(by_row.values()))

    def answer(new: list[Request]) -> list[Any]:
        return list(map(engine.answer([[request] for request in new]).__getitem__, new))

    for network, requests in recurring.items():
        found.update(zip(requests, network.memory.recall(requests, answer), strict=True))
    return [[found[request] for request in requests] for requests in asked]
