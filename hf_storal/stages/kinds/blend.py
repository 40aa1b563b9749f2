"""Several models' scores, weighted and calibrated on validation rows."""

from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets import Dataset

from hf_storal.data.loading import StageData
from hf_storal.errors import UserError
from hf_storal.evaluation.predictions import predictions_path, write_predictions
from hf_storal.evaluation.scoring import score_split
from hf_storal.inference.blend import BLEND_FILE, Blend, Member
from hf_storal.inference.blend_pipeline import numbered_as
from hf_storal.inference.identity import identity_of
from hf_storal.inference.loading import find_blends, preset_names
from hf_storal.inference.members import Members
from hf_storal.inference.precision import settle_precision
from hf_storal.inference.score_store import Logits, stored_logits
from hf_storal.models.ranking import digest_texts, pick
from hf_storal.records import SPLIT_PREFIXES, StageRecord
from hf_storal.stages.blend_config import BlendConfig
from hf_storal.stages.blend_fitting import blended, fit_threshold, fit_weights, padded
from hf_storal.stages.kind import StageKind
from hf_storal.stages.overlaps import overlap_warnings, stored_digests
from hf_storal.training.progress import progress_bar

MIN_ROWS = 5
IN_SAMPLE = "the weights and the threshold were fitted on the validation rows, so the figures there are optimistic"


class Scores:
    """Every member's logits on some rows."""

    def __init__(self, members: list[Member], config: BlendConfig) -> None:
        self.members, self.folder = members, config.scores_dir and Path(config.scores_dir).expanduser()
        self.precision = settle_precision(
            config.precision, torch.device("cuda" if torch.cuda.is_available() else "cpu")
        )
        self.loaded = Members(precision=self.precision)
        self.loaded.announce(members)

    def of(self, rows: Dataset, source: str, with_story: bool = True) -> tuple[np.ndarray, np.ndarray]:
        stories, candidates = rows["story"][:] if with_story else [""] * len(rows), rows["candidates"][:]
        logits = padded([self._of_member(member, stories, candidates, source) for member in self.members])
        if not np.isfinite(logits[0]).all():
            raise UserError(f"{source}: a member's scores are not numbers; it overflowed, or its training diverged")
        return logits

    def _of_member(self, member: Member, stories: list[str], candidates: list[list[str]], source: str) -> Logits:
        with progress_bar(member.describe(), len(stories)) as bar:

            def score(rows: list[int]) -> Logits:
                texts = [stories[row] for row in rows], [candidates[row] for row in rows]
                with numbered_as(rows):
                    return [each.tolist() for each in self.loaded.open(member).logits(*texts, source, bar.update)]

            if not self.folder or member.is_overlap:
                return score(list(range(len(stories))))
            key = digest_texts(identity_of(member), member.scoring or "", self.precision)
            name = f"{Path(member.model).name}-{member.scoring or 'own'}-{key}.jsonl"
            return stored_logits(self.folder / name, stories, candidates, score)


def judge(rows: Dataset) -> Callable[[np.ndarray], np.ndarray]:
    """A function from probabilities to whether each row is right."""
    pairs = list(zip(rows["candidates"][:], rows["label"][:], strict=True))
    return lambda found: np.array(
        [pick(texts, row[: len(texts)].tolist()) == label for (texts, label), row in zip(pairs, found, strict=True)]
    )


def worth(logits: np.ndarray, is_real: np.ndarray, rows: Dataset) -> dict[str, float]:
    """Each member's accuracy alone, and that of the others, fitted again without it."""
    are_right, labels, results = judge(rows), np.array(rows["label"][:]), {}
    for index in range(len(logits) if len(logits) > 1 else 0):
        others = np.delete(logits, index, 0)
        alone = blended(np.ones(1), logits[index : index + 1], is_real)
        without = blended(fit_weights(others, is_real, labels), others, is_real)
        results[f"eval_member_{index + 1}_accuracy"] = float(are_right(alone).mean())
        results[f"eval_without_member_{index + 1}_accuracy"] = float(are_right(without).mean())
    return results


class BlendKind(StageKind):
    def members(self, config: BlendConfig) -> list[Member]:
        return list(dict.fromkeys(map(Member.parse, config.members or [])))

    def identity(self, config: BlendConfig) -> str:
        return digest_texts(*(f"{identity_of(member)}:{member.scoring}" for member in self.members(config)))

    def check(self, config: BlendConfig, data: StageData) -> None:
        for member in self.members(config):
            if Path(member.model).resolve() == Path(str(config.output_dir)).resolve():
                raise UserError(f"{config.output_dir} holds a member of this blend; choose another output_dir")
            if (member.is_local or member.model in preset_names()) and (blends := find_blends(member.model)):
                names = dict.fromkeys(each.describe() for blend in blends.values() for each in blend.members)
                raise UserError(f"{member.model} is itself a blend; give members such as its own: {' '.join(names)}")
        labels = data.splits["validation"]["label"][:] if "validation" in data.splits else []
        if len(labels) < MIN_ROWS or None in labels:
            raise UserError(f"a blend is fitted on {MIN_ROWS} or more labelled validation rows; give validation_file")

    def make(self, config: BlendConfig, data: StageData, sources: dict[str, str], folder: Path) -> StageRecord:
        members, validation = self.members(config), data.splits["validation"]
        scores = Scores(members, config)
        logits = {split: scores.of(rows, sources[split]) for split, rows in data.splits.items()}
        weights = fit_weights(*logits["validation"], np.array(validation["label"][:])).round(4)
        if not weights.any():
            raise UserError("no member does better than chance on the validation rows, so there is nothing to blend")
        fitted = blended(weights, *logits["validation"])
        threshold = fit_threshold(fitted.max(1), judge(validation)(fitted), config.target_accuracy)
        results = worth(*logits["validation"], validation)
        for split, rows in data.splits.items():
            is_judged = split == "test" and "label" in rows.column_names
            blind = blended(weights, *scores.of(rows, sources[split], with_story=False)).tolist() if is_judged else None
            metrics, predictions = score_split(
                rows, blended(weights, *logits[split]).tolist(), blind, [threshold] * len(rows)
            )
            write_predictions(predictions_path(folder, split), predictions)
            results |= {f"{SPLIT_PREFIXES[split]}_{key}": value for key, value in metrics.items()}
        members = [replace(member, weight=float(weight)) for member, weight in zip(members, weights, strict=True)]
        Blend(members, threshold, config.precision).save(folder / BLEND_FILE, Path(str(config.output_dir)))
        seen = stored_digests(member.model for member in members if member.is_local)
        return self._record(
            members, threshold, scores.precision, data, results, [IN_SAMPLE, *overlap_warnings(data, seen)]
        )

    def _record(
        self,
        members: list[Member],
        threshold: float,
        precision: str,
        data: StageData,
        results: Any,
        warnings: list[str],
    ) -> StageRecord:
        settings = {f"member_{at}": f"{member.describe()} × {member.weight:g}" for at, member in enumerate(members, 1)}
        return StageRecord(
            kind=self.name,
            method=self.name,
            base_model=" + ".join(
                dict.fromkeys(member.describe().partition(":")[0].rpartition("/")[2] for member in members)
            ),
            base_model_is_local=True,  # in that it is no Hub id
            architecture=Blend.__name__,
            data=data.provenance,
            rows={split: len(rows) for split, rows in data.splits.items()},
            settings=settings | {"threshold": round(threshold, 4), "precision": precision},
            versions={library: version(library) for library in ("hf-storal", "torch", "transformers")},
            results=results,
            warnings=warnings,
            description=self.card,
        )


BLEND = BlendKind(
    name="blend",
    summary="weigh and calibrate several models on validation rows",
    config=BlendConfig,
    reads="choice",
    trainers={},
    card="This stage fitted a weight for each member, and the confidence below which the blend is unsure.",
)
