"""4+5: the Four Books and Five Classics in vernacular Chinese."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hf_storal.data.arguments import SourceArguments
from hf_storal.data.builders import base
from hf_storal.data.builders.four_five import classics
from hf_storal.data.builders.published import classics_difference
from hf_storal.errors import UserError
from hf_storal.store.records import Origin, Provenance
from hf_storal.text.words import detect_language

_CREDIT = (
    "Vernacular translations collected by github.com/NiuTrans/Classical-Modern and github.com/candocker/website. "
    "The choice of works follows Qian et al. (2023); this is not the authors' own copy of the text."
)
_TERMS = "Both repositories are under the MIT licence; the translations in them come from third-party sites."


class FourFive(base.CorpusBuilder):
    DOWNLOADS = True
    NAME = "four-five"
    SUMMARY = "Text for domain-adaptive pre-training, in the role of the Four Books and Five Classics (4+5)."
    CONFIGS = {
        "default": "One row for each chapter or poem: `book`, `chapter`, `text`.",
        "en": "The sample's English counterpart, with the same columns.",
    }
    COPY_ADVICE = classics.CLONING_ADVICE

    @classmethod
    def available_configs(cls, source: SourceArguments) -> list[str]:
        return list(cls.CONFIGS) if source.sample else ["default"]

    def _find_files(self, config: str) -> dict[str, Path]:
        if self.source.sample:
            return {"sample": base.SAMPLE_FOLDER / f"classics_{'en' if config == 'en' else 'zh'}.jsonl"}
        if config == "en":
            raise UserError("four-five has English text only in the sample; add --sample, or leave out the config")
        if place := self.source.local_source():
            return classics.find_upstream(place) or classics.find_text_files(place)
        return classics.download()

    def _features(self) -> dict[str, Any]:
        return {"book": base.TEXT, "chapter": base.TEXT, "text": base.TEXT}

    def _rows(self) -> dict[str, base.RowStream]:
        return {"train": self._chapters()}

    def _chapters(self) -> Iterator[dict[str, str]]:
        chapters: Iterator[dict[str, str]]
        if self.source.sample:
            chapters = map(json.loads, self.files["sample"].read_text(encoding="utf-8").splitlines())
        else:
            chapters = classics.read_chapters(self.files, self.source.encoding, self.dropped)
        self.openings: list[str] = []
        for chapter in chapters:
            self.openings.append(chapter["text"][:200])
            yield chapter

    def _provenance(self) -> Provenance:
        origin: Origin
        if self.source.sample:
            origin, credit, terms = "sample", base.SAMPLE_CREDIT, base.SAMPLE_TERMS
        elif not classics.is_upstream(self.files):
            origin, credit, terms = "user", "Local text files, not known to be the classics.", base.OWN_TERMS
        else:
            self.difference = classics_difference(self._prepared_splits()["train"])
            origin, credit, terms = "rebuilt" if self.difference else "official", _CREDIT, _TERMS
        return Provenance(self.NAME, origin, credit=credit, terms=terms, language=detect_language(self.openings))
