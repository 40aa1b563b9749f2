"""What a checkpoint, adapter or loaded model says of itself: its family, tokenizer, lengths and processor."""

import contextlib
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import CONFIG_MAPPING, AutoConfig, PreTrainedConfig

from hf_storal.inference.loading.hub_files import (
    ADAPTER_CONFIG,
    UNAVAILABLE,
    Unavailable,
    commit_of,
    is_folder,
    optional_file,
    read_optional_json,
)
from hf_storal.inference.loading.tokenizer import load_tokenizer
from hf_storal.models import FAMILIES, Family, ModelError, MoralChoiceProcessor, Scorer
from hf_storal.models.heads import UNTRAINED_KEY
from hf_storal.models.layouts import IS_PLAIN
from hf_storal.models.scorer_embedding import Embedding
from hf_storal.store.records import STAGE_FILE, StageRecord

DEFAULT_LENGTH = 1024
MIN_LENGTH = 8
EMBEDDING_KEY = "embedding_settings"  # in the config of a stage that began from a sentence-transformers model
STAGE_KEYS = (
    "model_type",
    "auto_map",
    "custom_pipelines",
    "scoring",
    "backbone_type",
    "_name_or_path",
    "_commit_hash",
    "moral_writing",
    UNTRAINED_KEY,
)
DROPOUT_KEY = re.compile(r"dropout(_rate|_prob)?$|pdrop$")


def family_and_type(config: dict[str, Any]) -> tuple[Family, str]:
    """The family, and the `model_type` of the architecture under any head of ours."""
    model_type = config.get("model_type", "t5" if "d_kv" in config else "")  # early T5 checkpoints name no type
    for family in FAMILIES.values():
        if model_type in (family.choice_class.config_class.model_type, family.transfer_class.config_class.model_type):
            return family, config.get("backbone_type", family.name)
    if model_type in CONFIG_MAPPING:
        stock = AutoConfig.for_model(**config | {"model_type": model_type})
        for family in FAMILIES.values():
            if family.claims(stock):
                return family, model_type
    titles = ", ".join(family.title for family in FAMILIES.values())
    raise ModelError(f"model type {model_type!r} is not of a family that can be used ({titles})")


class Description:
    """A checkpoint's configuration and tokenizer. It reads no weights, except to merge an adapter.

    `name` is a folder or Hub id, of a model or a peft adapter, or a loaded model. `stated` gives what the checkpoint
    omits: `pad_token_id`, `eos_token_id`, `decoder_start_token_id`, `first_sentinel` and `sentinel_order`.
    """

    def __init__(
        self, name: Any, revision: str | None = None, token: str | None = None, processing: Any = None, **stated: Any
    ) -> None:
        self.loaded = None if isinstance(name, str | Path) else name
        self.name = str(name if self.loaded is None else name.name_or_path)
        self.is_callers = self.loaded is not None
        self.origin = self.name  # the checkpoint that holds the record of its training: an adapter's base
        processing = processing or getattr(self.loaded, "trained_with", None)
        self.hub: dict[str, Any] = {"revision": revision, "token": token}
        self.given_processor = processing if isinstance(processing, MoralChoiceProcessor) else None
        self.files = self.name  # where the tokenizer and the processor are
        stated = {key: value for key, value in stated.items() if value is not None}
        with self._naming_mistakes():
            self.stored = self._read_config() if self.loaded is None else self.loaded.config.to_dict()
            self.traits, self.model_type = family_and_type(self.stored)
            self.family = self.traits.name
            self.type = self.traits.backbone_type(self.model_type)
            self.scoring: str | None = self.stored.get("scoring")
            self.tokenizer = getattr(processing, "tokenizer", processing) or self._load_tokenizer(stated)
            settled = self.traits.settle(self.stored, self.tokenizer, stated)
        self.settings = {key: value for key, value in settled.items() if key not in STAGE_KEYS}
        self.stored_rates: dict[str, float] = {}

    @contextlib.contextmanager
    def _naming_mistakes(self) -> Iterator[None]:
        try:
            yield
        except SafetensorError as error:
            raise ModelError(f"its weights file is damaged ({error})", file=self.name) from error
        except ModelError as error:
            if error.file:
                raise
            raise error.at(self.name) from error

    def _read_config(self) -> dict[str, Any]:
        self.hub["revision"] = commit_of(self.name, **self.hub)  # so that all its files are of one commit
        is_model = read_optional_json(self.name, "config.json", **self.hub)
        if adapter := read_optional_json(self.name, ADAPTER_CONFIG, **self.hub):
            from hf_storal.inference.loading.adapters import merged_adapter  # which most models do without

            self.loaded = merged_adapter(self.name, adapter, self.hub)
            self.loaded.requires_grad_(True)  # peft loads it frozen
            self.origin = adapter["base_model_name_or_path"]
            if not optional_file(self.name, "tokenizer_config.json", **self.hub):
                self.files, self.hub = self.origin, self.hub | {"revision": adapter.get("revision")}
            return dict(self.loaded.config.to_dict())
        if not is_model:
            if is_folder(self.name):
                raise ModelError("no config.json here, so it is not a model")
            raise ModelError(f"{UNAVAILABLE} (the Hub gave no config.json)")
        return dict(PreTrainedConfig.get_config_dict(self.name, **self.hub)[0])

    def _load_tokenizer(self, stated: dict[str, Any]) -> Any:
        if not self.files:
            raise ModelError("this model was not loaded from a checkpoint, so give its tokenizer as processing_class")
        return load_tokenizer(self.files, self.traits.reads_sentencepiece, stated, self.stored, **self.hub)

    def read_json(self, filename: str) -> Any:
        """One of the checkpoint's files, or nothing if it has none."""
        return read_optional_json(self.files, filename, any_shape=True, **self.hub) if self.files else {}

    @cached_property
    def record(self) -> StageRecord | None:
        """Of the stage that made this checkpoint."""
        hub = self.hub if self.origin == self.name else self.hub | {"revision": None}
        try:
            path = optional_file(self.origin, STAGE_FILE, **hub) if self.origin else None
        except Unavailable:
            if not self.is_callers:
                raise
            return None  # a loaded model's checkpoint may be gone
        return StageRecord.load(path.parent) if path else None

    @property
    def is_untrained(self) -> bool:
        """Whether its scoring needs training, and has had none."""
        if self.stored.get(UNTRAINED_KEY):
            return True
        from hf_storal.store.older import was_never_trained  # which a plain model does without

        return bool(not self.is_callers and self.scoring and self.record and was_never_trained(self.record))

    def stock_config(self) -> PreTrainedConfig:
        settings = {key: value for key, value in self.settings.items() if key not in ("id2label", "label2id")}
        return self.traits.stock_config(self.model_type, settings)

    def set_dropout(self, rate: float) -> None:
        """For the models loaded from here. Their checkpoints keep the stored rates, so no later stage inherits it."""
        stored = self.stock_config().to_dict()
        rates = {key: value for key, value in stored.items() if DROPOUT_KEY.search(key) and value is not None}
        self.stored_rates = rates | self.stored_rates
        self.settings |= dict.fromkeys(rates, float(rate))

    @cached_property
    def position_limit(self) -> int | None:
        return self.traits.position_limit(self.stock_config())

    def length(self, wanted: int | None) -> int:
        """The sequence length to use: what was asked for, if the model's positions reach that far."""
        if wanted is not None and wanted < MIN_LENGTH:
            raise ModelError(f"max_seq_length must be at least {MIN_LENGTH}, not {wanted}")
        return min(filter(None, [wanted or DEFAULT_LENGTH, self.position_limit]))

    def _stored_processor(self) -> dict[str, Any]:
        if self.given_processor:
            return dict(self.given_processor.to_dict())
        return self.read_json("processor_config.json") if self.scoring else {}

    def _scorer_settings(self, scorer: Scorer) -> dict[str, Any]:
        if (stored := self._stored_processor()).get("scoring") == scorer.name:
            return stored.get("scorer_settings") or {}
        if isinstance(scorer, Embedding) and (inherited := self.stored.get(EMBEDDING_KEY)):
            if "refusal" in inherited:
                raise ModelError(inherited["refusal"])
            return dict(inherited)
        return scorer.read_settings(self.read_json)

    @property
    def is_embedder(self) -> bool:
        """Whether it is a sentence-transformers model, or was trained from one."""
        return bool(self.stored.get(EMBEDDING_KEY) or self.read_json("modules.json"))

    @property
    def is_generating_embedder(self) -> bool:
        """Such a one picks with `embedding`, but with `likelihood` in a blend that names no scoring for it."""
        return not self.scoring and "generation" in self.traits.primitives and self.is_embedder

    def inherited_config(self) -> dict[str, Any]:
        """What a stage adds to its config, as it saves none of the files that hold an embedder's settings."""
        try:
            is_embedder = self.is_embedder or self.scoring == Embedding.name
            return {EMBEDDING_KEY: self._scorer_settings(Embedding())} if is_embedder else {}
        except Unavailable:
            if not self.is_callers:
                raise
            return {}  # a loaded model's checkpoint may be gone
        except ModelError as error:  # which stops only a later use of `embedding`
            return {EMBEDDING_KEY: {"refusal": error.cause}}

    def processor(self, scoring: str, max_length: int | None = None, prompt: str | None = None) -> MoralChoiceProcessor:
        """What is None is the checkpoint's own. An empty prompt is the default one."""
        scorer = self.traits.scorer(scoring)
        stored = self._stored_processor()
        with self._naming_mistakes():
            settings = self._scorer_settings(scorer)
        return MoralChoiceProcessor(
            self.tokenizer,
            scoring=scoring,
            backbone_type=self.type,
            max_length=self.length(stored.get("max_length") if max_length is None else max_length),
            first_sentinel=self.settings.get("first_sentinel", 0),
            decoder_start_token_id=self.settings.get("decoder_start_token_id") or 0,
            prompt=stored.get("prompt") if prompt is None else prompt or None,
            scorer_settings=settings,
        )

    def picking_processor(
        self, scoring: str | None, max_length: int | None = None, prompt: str | None = None
    ) -> MoralChoiceProcessor:
        """For a scoring that the checkpoint can answer with as it is. By default its own, or one that suits it."""
        plain = Embedding.name if self.is_embedder else "likelihood"
        processor = self.processor(scoring or self.scoring or plain, max_length, prompt)
        if processor.scorer.takes_prompt and not self.scoring:
            processor.scorer_settings = processor.scorer_settings | {IS_PLAIN: True}
        if processor.scorer.needs_training and (processor.scoring != self.scoring or self.is_untrained):
            raise ModelError(
                f"{self.name} was not trained with scoring {processor.scoring!r}; train it, or use scoring {plain!r}"
            )
        return processor

    @property
    def was_trained_with_retrieval(self) -> bool:
        return bool(self._stored_processor().get("uses_retrieval"))
