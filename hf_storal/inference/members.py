"""A blend's members, each loaded when it is first asked for."""

import copy
import logging
from typing import Any

from hf_storal.inference.checkpoint_pipeline import checked_processor, checkpoint_pipeline
from hf_storal.inference.fast_pipeline import FastPipeline
from hf_storal.inference.identity import refuse_changed
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.loading.hub_files import is_cached
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.inference.pickers.shared_words import Overlap
from hf_storal.models import MoralChoiceProcessor

logger = logging.getLogger(__name__)


class Members:
    """`options` are those of `checkpoint_pipeline`. A prompt goes to the members that take one."""

    def __init__(self, prompt: str | None = None, exhaustive: bool = False, **options: Any) -> None:
        self.prompt, self.exhaustive, self.options = prompt, exhaustive, options
        self.opened: dict[tuple[str, str | None], Any] = {}
        self.announced: set[str] = set()

    def announce(self, members: list[Member]) -> None:
        """Say what will be downloaded, before any of it is."""
        members = [member for member in members if member.model not in self.announced]
        self.announced.update(member.model for member in members)
        on_hub = [member for member in members if not (member.is_local or member.is_registered)]
        sizes = {m.model: m.megabytes for m in on_hub if not is_cached(m.model, "config.json", m.commit)}
        if sizes:
            names = ", ".join(f"{name} ({size:,} MB)" if size else name for name, size in sizes.items())
            logger.warning("downloading once from the Hugging Face Hub: %s", names)

    def open(self, member: Member) -> Any:
        key = member.model, member.scoring
        if key not in self.opened:
            self.opened[key] = Overlap() if member.is_registered else self._load(member)
        return self.opened[key]

    def without_weights(self, member: Member) -> tuple[Backbone, MoralChoiceProcessor]:
        refuse_changed(member)  # a server may ask for it days after the blend was opened
        backbone = Backbone(member.model, member.commit)
        processor = checked_processor(backbone, member.scoring, self.options.get("max_seq_length"))
        if self.prompt and processor.scorer.takes_prompt:
            processor.prompt = self.prompt
        return backbone, processor

    def _load(self, member: Member) -> FastPipeline:
        backbone, processor = self.without_weights(member)
        for (model, _), other in self.opened.items():
            # Scorers with no head can read one network, which is most of a blend's memory.
            if model == member.model and can_share(other.model, processor.scorer):
                network = copy.copy(other.model)
                network.config = copy.copy(network.config)
                network.config.scoring = processor.scoring
                processor.index = other.processor.index
                pipeline = FastPipeline(network, processor=processor, task=other.task, device=other.device)
                pipeline.exhaustive = self.exhaustive
                return pipeline
        return checkpoint_pipeline(
            backbone, processor, self.options.get("device"), self.options["precision"], self.exhaustive
        )


def can_share(network: Any, scorer: Any) -> bool:
    has_its_parts = "log_likelihoods" not in scorer.needs or getattr(network.config, "has_lm_head", True)
    return scorer.head_name is None and has_its_parts
