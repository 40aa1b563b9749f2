"""Several models' scores, weighted and calibrated on validation rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from datasets import Dataset

from hf_storal.data.loading import StageData
from hf_storal.errors import UserError
from hf_storal.evaluation.scoring import score_split
from hf_storal.inference.blend_pipeline import numbered_as
from hf_storal.inference.cascade import Cascade, sureness
from hf_storal.inference.engine.precision import settle_precision
from hf_storal.inference.identity import commits_behind, content_digest, identity_of, members_identity
from hf_storal.inference.members import Members
from hf_storal.inference.open import find_blends, preset_names
from hf_storal.inference.pickers.blend_record import BLEND_FILE, Blend, Member
from hf_storal.inference.score_store import Logits, stored_logits
from hf_storal.models.ranking import digest_texts, pick
from hf_storal.stages.blend_config import BlendConfig
from hf_storal.stages.blend_fitting import blended, fit_gate, fit_threshold, fit_weights, padded
from hf_storal.stages.folders import Draft
from hf_storal.stages.kind import Ancestry, Prepared, StageKind
from hf_storal.stages.overlaps import overlap_warnings, stored_digests
from hf_storal.stages.results import keep_predictions
from hf_storal.store.records import StageRecord, is_test, prefix_of
from hf_storal.training.progress import progress_bar

if TYPE_CHECKING:
    from hf_storal.stages.options import Stage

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

    def cut(self, splits: Mapping[str, Dataset]) -> dict[str, np.ndarray]:
        """By split, [members, rows]: whether part of the story goes unread. Like cached scores, it needs no weights."""
        cut = {split: np.zeros((len(self.members), len(rows)), dtype=bool) for split, rows in splits.items()}
        for at, member in enumerate(self.members):
            if not member.is_registered:
                _, processor = self.loaded.without_weights(member)
                for split, rows in splits.items():
                    _, cut[split][at] = processor.encode(rows["story"][:], rows["candidates"][:])
        return cut

    def _of_member(self, member: Member, stories: list[str], candidates: list[list[str]], source: str) -> Logits:
        with progress_bar(member.describe(), len(stories)) as bar:

            def score(rows: list[int]) -> Logits:
                texts = [stories[row] for row in rows], [candidates[row] for row in rows]
                with numbered_as(rows):
                    return [each.tolist() for each in self.loaded.open(member).logits(*texts, source, bar.update)]

            if not self.folder or member.is_registered:
                return score(list(range(len(stories))))
            commits = commits_behind([member]).values()
            key = digest_texts(identity_of(member), *commits, member.scoring or "", self.precision)
            name = f"{Path(member.model).name}-{member.scoring or 'own'}-{key}.jsonl"
            return stored_logits(self.folder / name, stories, candidates, score)


def as_it_is_now(member: Member, commits: dict[str, str]) -> Member:
    """With what tells a later model of the same name from this one."""
    if member.is_local:
        return replace(member, digest=content_digest(member.model))
    return replace(member, commit=commits.get(member.model))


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


def cascaded(
    cascade: Cascade | None, weights: np.ndarray, logits: np.ndarray, is_real: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities that the pipeline will give, and which rows the cheap members settle."""
    whole = blended(weights, logits, is_real)
    if not cascade:
        return whole, np.zeros(len(whole), dtype=bool)
    first = blended(np.array(cascade.weights), logits, is_real)
    is_settled = cascade.settles(first.max(1), is_real.sum(1))
    return np.where(is_settled[:, None], first, whole), is_settled


def cut_by_those_asked(
    cut: np.ndarray, weights: np.ndarray, cascade: Cascade | None, is_settled: np.ndarray
) -> np.ndarray:
    by_cheap = cut[np.flatnonzero(cascade.weights if cascade else [])].any(0)
    return by_cheap | (cut[weights.nonzero()].any(0) & ~is_settled)


def exhaustive_accuracy(probabilities: np.ndarray, rows: Dataset) -> float:
    return float(judge(rows)(probabilities)[[label is not None for label in rows["label"][:]]].mean())


def fit_cascade(
    is_cheap: list[bool],
    weights: np.ndarray,
    logits: np.ndarray,
    is_real: np.ndarray,
    rows: Dataset,
    config: BlendConfig,
) -> Cascade:
    are_right, own = judge(rows), np.zeros(len(weights))
    own[is_cheap] = fit_weights(logits[is_cheap], is_real, np.array(rows["label"][:])).round(4)
    if not own.any():
        raise UserError("none of cheap_members does better than chance on the validation rows; choose others, or none")
    first, whole = blended(own, logits, is_real), blended(weights, logits, is_real)
    gate = fit_gate(sureness(first.max(1), is_real.sum(1)), are_right(first), are_right(whole), config.cascade_loss)
    fitted, _ = cascaded(Cascade(own.tolist(), gate), weights, logits, is_real)
    return Cascade(own.tolist(), gate, fit_threshold(fitted.max(1), are_right(fitted), config.target_accuracy))


class BlendKind(StageKind):
    has_checkpoint = False

    def members(self, config: BlendConfig) -> list[Member]:
        return list(dict.fromkeys(map(Member.parse, config.members or [])))

    def identity(self, stage: "Stage") -> str:
        return members_identity(self.members(stage.config))

    def starts(self, model: str, config: BlendConfig) -> list[Member]:
        return self.members(config)

    def other_models(self, config: BlendConfig) -> list[str]:
        return config.members or []

    def check_settings(self, config: BlendConfig) -> None:
        for member in self.members(config):
            if Path(member.model).resolve() == Path(str(config.output_dir)).resolve():
                raise UserError(f"{config.output_dir} holds a member of this blend; choose another output_dir")
            if (member.is_local or member.model in preset_names()) and (blends := find_blends(member.model)):
                names = dict.fromkeys(each.describe() for blend in blends.values() for each in blend.members)
                raise UserError(f"{member.model} is itself a blend; give members such as its own: {' '.join(names)}")

    def prepare(self, stage: "Stage", data: StageData, ancestry: Ancestry | None = None) -> Prepared:
        labels = data.splits["validation"]["label"][:] if "validation" in data.splits else []
        if len(labels) < MIN_ROWS or None in labels:
            raise UserError(f"a blend is fitted on {MIN_ROWS} or more labelled validation rows; give validation_file")
        return Prepared(stage, data)

    def run(self, prepared: Prepared, folder: Draft) -> StageRecord | None:
        """Fitting is quick beside scoring, so new test rows fit it again."""
        if not folder.scratch:
            return None
        return self._fit(prepared.stage.config, prepared.data, prepared.sources, folder.scratch)

    def _fit(self, config: BlendConfig, data: StageData, sources: dict[str, str], folder: Path) -> StageRecord:
        members, validation = self.members(config), data.splits["validation"]
        commits = commits_behind(members)
        scores = Scores([as_it_is_now(member, commits) for member in members], config)
        logits = {split: scores.of(rows, sources[split]) for split, rows in data.splits.items()}
        weights = fit_weights(*logits["validation"], np.array(validation["label"][:])).round(4)
        if not weights.any():
            raise UserError("no member does better than chance on the validation rows, so there is nothing to blend")
        fitted = blended(weights, *logits["validation"])
        threshold = fit_threshold(fitted.max(1), judge(validation)(fitted), config.target_accuracy)
        results = worth(*logits["validation"], validation)
        cheap = [Member.parse((config.members or [])[number - 1]) for number in config.cheap_members or []]
        is_cheap = [member in cheap for member in members]
        cascade = fit_cascade(is_cheap, weights, *logits["validation"], validation, config) if cheap else None
        cut_by_members = scores.cut(data.splits)
        for split, rows in data.splits.items():
            blind = None
            if is_test(split) and "label" in rows.column_names:
                blind = cascaded(cascade, weights, *scores.of(rows, sources[split], with_story=False))[0].tolist()
            found, is_settled = cascaded(cascade, weights, *logits[split])
            cut = cut_by_those_asked(cut_by_members[split], weights, cascade, is_settled)
            thresholds = [cascade.threshold if cascade else threshold] * len(rows)
            metrics, predictions = score_split(rows, found.tolist(), blind, thresholds, cut.tolist())
            if cascade and metrics:
                metrics["settled_by_cheap_members"] = float(is_settled.mean())
                metrics["exhaustive_accuracy"] = exhaustive_accuracy(blended(weights, *logits[split]), rows)
            metrics |= keep_predictions(folder, data, split, predictions)
            results |= {f"{prefix_of(split)}_{key}": value for key, value in metrics.items()}
        members = [
            replace(member, weight=float(weight)) for member, weight in zip(scores.members, weights, strict=True)
        ]
        blend = Blend(members, threshold, config.precision, cascade)
        blend.save(folder / BLEND_FILE, Path(str(config.output_dir)))
        seen = stored_digests(member.model for member in members if member.is_local)
        record = self._record(blend, scores.precision, data, results, [IN_SAMPLE, *overlap_warnings(data, seen)])
        return replace(record, commits=commits)

    def _record(self, blend: Blend, precision: str, data: StageData, results: Any, warnings: list[str]) -> StageRecord:
        members, cascade = blend.members, blend.cascade
        settings: dict[str, Any] = {f"member_{at}": f"{m.describe()} × {m.weight:g}" for at, m in enumerate(members, 1)}
        settings |= {"group_by": data.group_by} if data.group_by else {}
        if cascade:
            settings |= {"cheap_weights": cascade.weights, "gate": round(cascade.gate, 4)}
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
            settings=settings | {"threshold": round((cascade or blend).threshold or 0, 4), "precision": precision},
            versions={library: version(library) for library in ("hf-storal", "torch", "transformers")},
            results=results,
            warnings=warnings,
            description=self.card,
            files=data.file_names,
        )


BLEND = BlendKind(
    name="blend",
    summary="weigh and calibrate several models on validation rows",
    config=BlendConfig,
    reads="choice",
    card="This stage fitted a weight for each member, and the confidence below which the blend is unsure.",
)
