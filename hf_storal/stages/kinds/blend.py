"""Several models' scores, weighted and calibrated on validation rows."""

import contextlib
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from accelerate import PartialState

from hf_storal.data.loading import StageData
from hf_storal.errors import UserError
from hf_storal.inference.engine.precision import PRECISIONS, device_for, settle_precision
from hf_storal.inference.identity import commits_behind, digest_of, members_identity
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.loading.hub_files import is_exported
from hf_storal.inference.open import find_blends, preset_names, standing_for
from hf_storal.inference.pickers.blend_record import BLEND_FILE, BlendRecord, Member
from hf_storal.inference.server.consent import note_as_chosen
from hf_storal.stages.blend_fitting import CASCADE_LOSS, BlendFitter
from hf_storal.stages.folders import Draft
from hf_storal.stages.kind import Ancestry, Prepared, StageKind
from hf_storal.stages.overlaps import overlap_warnings, stored_digests
from hf_storal.stages.results import keep_predictions
from hf_storal.store.records import StageRecord, is_test, prefix_of
from hf_storal.training.stage_config import PRIVATE_HELP, option

if TYPE_CHECKING:
    from hf_storal.stages.options import Stage

MIN_ROWS = 5
IN_SAMPLE = "the weights and the threshold were fitted on the validation rows, so the figures there are optimistic"


@dataclass
class BlendConfig:
    """It trains no network, so these are not TrainingArguments."""

    members: list[str] | None = option(None, "Each is any model that `pick` takes but a blend, such as overlap.")
    output_dir: str | None = option(None, "The folder to write.")
    target_accuracy: float = option(0.9, "How often it should be right on the rows that it does not call unsure.")
    cheap_members: list[int] | None = option(None, "Their numbers, from 1. The rest run only where these are unsure.")
    cascade_loss: float = option(CASCADE_LOSS, "With cheap_members: the validation accuracy that this may cost.")
    precision: str = option("auto", "What the members compute in, now and when the blend is used.", PRECISIONS)
    scores_dir: str | None = option(None, "Keep the members' scores here, so that another blend reuses them.")
    seed: int = option(42, "Only names the stage in a recipe with seeds: fitting draws nothing at random.")
    push_to_hub: bool = option(False, "Upload the blend. Its members must be on the Hub.")
    hub_model_id: str | None = option(None, "The repository; the folder's name by default.")
    hub_private_repo: bool | None = option(None, PRIVATE_HELP)
    hub_token: str | None = option(None, "A token with write access, instead of the saved one.")

    # What every stage is asked.
    num_train_epochs: ClassVar[int] = 0

    def __post_init__(self) -> None:
        if not self.members:
            raise UserError("members is required")
        if not 0 < self.target_accuracy <= 1:
            raise UserError(f"target_accuracy is a share, above 0 and up to 1, not {self.target_accuracy}")
        if self.cheap_members and not set(self.cheap_members) < set(range(1, len(self.members) + 1)):
            raise UserError(f"cheap_members are numbers from 1 to {len(self.members)}, and leave out the costly ones")
        if not 0 <= self.cascade_loss < 1:
            raise UserError(f"cascade_loss is a share, from 0 and under 1, not {self.cascade_loss}")
        if self.cascade_loss != CASCADE_LOSS and not self.cheap_members:
            raise UserError("cascade_loss has no effect without cheap_members")

    @property
    def process_index(self) -> int:
        return int(PartialState().process_index)

    @property
    def world_size(self) -> int:
        return int(PartialState().num_processes)

    def main_process_first(self) -> contextlib.AbstractContextManager[Any]:
        return PartialState().main_process_first()


def as_it_is_now(member: Member, commits: dict[str, str]) -> Member:
    """With what tells a later model of the same name from this one."""
    is_network = not (member.is_registered or member.is_server or is_exported(member.model))
    if is_network and not member.scoring and Backbone(member.model, commits.get(member.model)).is_generating_embedder:
        member = replace(member, scoring="embedding")
    if not member.is_on_hub:
        return replace(member, digest=digest_of(member))
    return replace(member, commit=commits.get(member.model))


class BlendKind(StageKind):
    has_checkpoint = False

    def members(self, config: BlendConfig) -> list[Member]:
        return list(dict.fromkeys(map(standing_for, config.members or [])))

    def identity(self, stage: "Stage") -> str:
        return members_identity(self.members(stage.config))

    def starts(self, model: str, config: BlendConfig) -> list[Member]:
        return self.members(config)

    def other_models(self, config: BlendConfig) -> list[str]:
        return config.members or []

    def check_settings(self, config: BlendConfig) -> None:
        for member in map(Member.parse, config.members or []):
            if Path(member.model).resolve() == Path(str(config.output_dir)).resolve():
                raise UserError(f"{config.output_dir} holds a member of this blend; choose another output_dir")
        for member in self.members(config):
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
        pinned = {member: as_it_is_now(member, commits) for member in members}
        members = list(dict.fromkeys(pinned.values()))
        fitter = BlendFitter(members, config.precision, config.scores_dir, validation, sources["validation"])
        cheap = [pinned[standing_for((config.members or [])[number - 1])] for number in config.cheap_members or []]
        blend = fitter.fit(cheap, config.target_accuracy, config.cascade_loss)
        results = {f"eval_{key}": value for key, value in fitter.worth().items()}
        for split, rows in data.splits.items():
            found = fitter.evaluate(blend, rows, sources[split], is_test(split))
            metrics = keep_predictions(folder, data, split, found)
            results |= {f"{prefix_of(split)}_{key}": value for key, value in metrics.items()}
        for server in (member for member in members if member.is_server):
            note_as_chosen(server)
        blend.save(folder / BLEND_FILE, Path(str(config.output_dir)))
        seen = stored_digests(member.model for member in members if member.is_local)
        precision = settle_precision(config.precision, device_for(config.precision, None))
        record = self._record(blend, precision, data, results, [IN_SAMPLE, *overlap_warnings(data, seen)])
        return replace(record, commits=commits)

    def _record(
        self, blend: BlendRecord, precision: str, data: StageData, results: Any, warnings: list[str]
    ) -> StageRecord:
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
            architecture="Blend",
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
