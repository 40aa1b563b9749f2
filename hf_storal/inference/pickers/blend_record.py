"""A blend's checkpoint. It holds no network: only its members, a weight for each, and a threshold for "unsure"."""

import math
import os
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from hf_storal.errors import UserError
from hf_storal.inference.loading.hub_files import is_folder
from hf_storal.inference.pickers.picker import PICKERS, Question
from hf_storal.inference.pickers.shared_words import SharedWords, borrowed_share
from hf_storal.models import SCORERS
from hf_storal.models.scorer import scorer_named
from hf_storal.models.texts import is_chinese
from hf_storal.store.records import reading_record, write_record

BLEND_FILE = "blend.json"
OVERLAP = SharedWords.name
LATER_FIELDS = ("question_weights", "bank", "doubts", "simplifies")
PROBE = "probe"  # a scoring for picking alone
USUAL_CANDIDATES = 5
LANGUAGE_SAMPLE = 2000  # characters
LANGUAGE_MARGIN = 5.0  # in log odds. A name or two can put Dutch this far ahead in a short English row
SERVER = re.compile("https?://", re.IGNORECASE)
ON_A_SERVER = " on a server"  # ends such a model's name in records and cards, which hold no address
KANA = re.compile("[\u3041-\u30fa]")


@dataclass(frozen=True)
class Member:
    model: str  # a Hub id, a folder, a server's address, or a name in PICKERS
    scoring: str | None = None  # by default the checkpoint's own
    weight: float = 1.0
    is_local: bool = False
    megabytes: int = 0  # of its download, where that is known
    commit: str | None = None  # of a Hub model: the one that the weights were fitted to. By default the latest
    digest: str | None = None  # of a folder's content at that time, or of a named picker's identity
    max_length: int | None = None  # in tokens. By default the checkpoint's own

    @classmethod
    def parse(cls, text: str, asked: str | None = None) -> "Member":
        """`MODEL`, `MODEL:SCORING`, or the name of a picker such as `overlap`. `asked` is a scoring given apart."""
        if SERVER.match(text):
            check_server(text, asked)
            return cls(text)
        model, colon, scoring = text.rpartition(":")
        if not colon or is_folder(text):
            model, scoring = text, ""
        if scoring and scoring not in (*SCORERS, PROBE):
            raise UserError(f"{text}: the scoring after the colon is one of {', '.join(SCORERS)}, {PROBE}")
        if scoring and asked not in (None, scoring):
            raise UserError(f"{text} names one scoring, and {asked!r} is another; give one")
        scoring = scoring or asked or ""
        folder = os.path.expanduser(model)  # noqa: PTH111 - Path would raise for an unknown user
        return (
            cls(str(Path(folder)), scoring or None, is_local=True) if is_folder(folder) else cls(model, scoring or None)
        )

    @property
    def is_registered(self) -> bool:
        return self.model in PICKERS and not self.is_local

    @property
    def is_server(self) -> bool:
        return bool(SERVER.match(self.model)) and not self.is_local

    @property
    def is_on_hub(self) -> bool:
        return not (self.is_local or self.is_registered or self.is_server)

    @property
    def address(self) -> str:
        """A server's, without the model's name."""
        return self.model.partition("#")[0].rstrip("/")

    @property
    def served_name(self) -> str:
        return self.model.partition("#")[2]

    def describe(self) -> str:
        """Without a folder's path or a server's address, since this goes into cards."""
        if self.is_server:
            return served_model(self.served_name)
        name = Path(self.model).resolve().name if self.is_local else self.model
        return f"{name}:{self.scoring}" if self.scoring else name


def served_model(name: str) -> str:
    """llama.cpp and vLLM call a model by its path."""
    is_path = name.startswith(("/", ".", "~")) or name.endswith(".gguf") or "\\" in name
    return ((re.split(r"[/\\]", name.rstrip("/"))[-1] if is_path else name) or "a model") + ON_A_SERVER


def check_server(text: str, scoring: str | None) -> None:
    """No message repeats the address, which may hold a key."""
    try:
        parts = urlsplit(text)
        is_whole = parts.hostname and parts.port != 0 and text.isprintable() and " " not in parts.netloc
    except ValueError:
        is_whole = False
    if not is_whole:
        raise UserError("a server's address has the form http://host:8000/v1, or http://host:8000/v1#NAME")
    if "@" in parts.netloc or parts.query:
        raise UserError("a server's address takes no user, password or query; put its key in HF_STORAL_API_KEY")
    scoring = scoring or parts.path.partition(":")[2]
    if scoring and (scoring != "options" or ":" in parts.path):
        raise UserError("a server always answers by letter, as scoring 'options' does; give it no scoring")


def sureness(confidence: Any, candidates: Any) -> Any:
    """The best one's probability, with a short row filled up with average rivals: of two, one always has a half."""
    rivals = np.maximum((USUAL_CANDIDATES - 1) / (candidates - 1), 1)
    return confidence / (confidence + (1 - confidence) * rivals)


@dataclass(frozen=True)
class Cascade:
    """A blend's shortcut: its cheap members answer alone, on the rows where they are sure enough."""

    weights: list[float]  # one for each member, fitted with the costly ones at 0
    gate: float  # the sureness from which the cheap members answer
    threshold: float | None = None  # for "unsure", whichever members answered

    def settles(self, confidence: Any, candidates: Any) -> Any:
        return sureness(confidence, candidates) >= self.gate


@dataclass(frozen=True)
class Doubts:
    """When a blend is unsure, beside its threshold, which then holds for five candidates or more."""

    languages: list[str] | None = None  # that it was fitted on. In any other it is always unsure
    most_borrowed: float | None = None  # the share of the best candidate's words that may be the story's own

    def is_foreign(self, text: str) -> bool:
        return bool(self.languages and likely_languages(text).isdisjoint(self.languages))

    def threshold(self, usual: float, question: Question, best: str) -> float:
        if self.is_foreign(" ".join([question.story, *question.candidates])):
            return math.inf
        if self.most_borrowed is not None and borrowed_share(best, question.story) > self.most_borrowed:
            return math.inf
        rivals = max((USUAL_CANDIDATES - 1) / (len(question.candidates) - 1), 1)
        return usual * rivals / (usual * rivals + 1 - usual)  # the confidence whose `sureness` is the usual one


def is_plainly_chinese(text: str) -> bool:
    return is_chinese(text) and not KANA.search(text)


def likely_languages(text: str) -> set[str]:
    if is_plainly_chinese(text):
        return {"zh"}
    import py3langid

    ranked = py3langid.rank(text[:LANGUAGE_SAMPLE])
    return {language for language, log_odds in ranked if log_odds >= ranked[0][1] - LANGUAGE_MARGIN}


@dataclass(frozen=True)
class Bank:
    weights: list[float]  # one for each member, when it suggests from a bank
    shortlist: int = 8  # the morals that the slow members read
    writer: int | None = None  # the place of the member whose own moral helps to choose them
    only_shortlists: bool = False  # whether the quick members, which reward shared words, then have no say


@dataclass(frozen=True)
class BlendRecord:
    members: list[Member]
    threshold: float | None = None  # None if it is not calibrated
    precision: str = "auto"
    cascade: Cascade | None = None  # None if every member scores every row
    question_weights: list[float] | None = None  # for rows that ask for no moral, or whose candidates name each other
    bank: Bank | None = None  # None if a bank gets the members' own weights
    doubts: Doubts | None = None
    simplifies: bool = False  # whether Traditional Chinese is read as Simplified

    @classmethod
    def load(cls, path: Path) -> "BlendRecord":
        with reading_record(path) as fields:
            members = [Member(**member) for member in fields["members"]]
            if not (members and all(math.isfinite(member.weight) for member in members)):
                raise UserError(f"{path}: a blend needs members, each with a number for its weight")
            for member in filter(lambda member: member.scoring not in (None, "", PROBE), members):
                scorer_named(str(member.scoring))
            home = path.resolve().parent
            fields["members"] = [replace(m, model=_found_from(home, m.model)) if m.is_local else m for m in members]
            if fields.get("cascade") is not None:
                cascade = fields["cascade"] = Cascade(**fields["cascade"])
                are_numbers = all(map(math.isfinite, [*cascade.weights, cascade.gate, cascade.threshold or 0]))
                if not (are_numbers and len(cascade.weights) == len(members) and any(cascade.weights)):
                    raise UserError(f"{path}: a cascade needs a gate, and a weight for each member, not all of them 0")
            for key, kind in (("bank", Bank), ("doubts", Doubts)):
                fields[key] = kind(**fields[key]) if fields.get(key) is not None else None
            record = cls(**fields)
            for weights in (record.question_weights, record.bank.weights if record.bank else None):
                if weights is not None and not (
                    len(weights) == len(members) and any(weights) and np.isfinite(weights).all()
                ):
                    raise UserError(f"{path}: a list of weights needs a number for each member, not all of them 0")
            if record.bank and record.bank.writer not in (None, *range(len(members))):
                raise UserError(f"{path}: a bank's writer is the place of a member, from 0")
            return record

    @property
    def lone_server(self) -> Member | None:
        """The one that a choice stage scored, which fits nothing."""
        first, *others = self.members
        return first if first.is_server and not others and self.threshold is None else None

    @property
    def predates_questions(self) -> bool:
        """Whether it was fitted when a plain model was asked as a trained one is. Such a blend pins no member."""
        return self.threshold is not None and not any(member.commit or member.digest for member in self.members)

    def as_fields(self) -> dict[str, Any]:
        """Without the later fields that it has no use for, so that a stored digest stays as it is."""
        fields = {key: value for key, value in asdict(self).items() if value or key not in LATER_FIELDS}
        for member in fields["members"]:
            for key in [key for key in ("commit", "digest", "max_length") if member[key] is None]:
                del member[key]
        return fields

    def save(self, path: Path, home: Path) -> None:
        """A member's folder is named from the blend's own, `home`, so that the two can move together."""
        members = [replace(m, model=_named_from(home, m.model)) if m.is_local else m for m in self.members]
        write_record(path, replace(self, members=members).as_fields())


def _named_from(home: Path, folder: str) -> str:
    """With forward slashes, which every system reads."""
    try:
        name = os.path.relpath(Path(folder).resolve(), home.resolve())
    except ValueError:  # it is on another drive
        name = str(Path(folder).resolve())
    return name.replace(os.path.sep, "/")


def _found_from(home: Path, name: str) -> str:
    """A blend that was stored on Windows may hold backslashes."""
    return os.path.normpath(home / (name if (home / name).exists() else name.replace("\\", "/")))
