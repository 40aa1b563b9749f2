"""The settings that every trainer shares: TrainingArguments, and a few more."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

import torch
from accelerate.utils import parse_flag_from_env
from transformers import Trainer, TrainingArguments
from transformers.integrations import get_reporting_integration_callbacks

from hf_storal.errors import UserError
from hf_storal.inference.engine.precision import cpu_has_bfloat16

logger = logging.getLogger(__name__)

# Trainer features that replace the step or the loader that the trainers here bring.
UNSUPPORTED = (
    "label_smoothing_factor",
    "auto_find_batch_size",
    "save_only_model",
    "ignore_data_skip",
    "resume_from_checkpoint",
    "hub_revision",
)
# accelerate turns these on for GPUs alone, so no test here can reach them. With its switch, by its launcher.
SHARDING_ENGINES = {"fsdp": "ACCELERATE_USE_FSDP", "deepspeed": "ACCELERATE_USE_DEEPSPEED"}
# Accepted, as scripts and recipes pass them, but with a warning.
WITHOUT_EFFECT = {
    "max_batch_tokens sizes the batches": (
        "per_device_eval_batch_size",
        "eval_accumulation_steps",
        "eval_do_concat_batches",
        "eval_use_gather_object",
        "length_column_name",
    ),
    "the trainer knows its rows' columns": ("label_names", "remove_unused_columns"),
    "compute_metrics gets all predictions and labels at once": ("batch_eval_metrics", "include_for_metrics"),
    "workers start afresh each epoch, and keep its order": ("dataloader_persistent_workers", "dataloader_in_order"),
    "a stage is pushed once, when it is finished": ("hub_strategy", "hub_always_push"),
    "the loss is always a mean over all processes' labels": ("average_tokens_across_devices",),
    "the first process saves, in a folder that all must share": ("save_on_each_node",),
    "the last resume point serves a stopped run": ("enable_jit_checkpoint",),
    "a continual stage reports train_tokens": ("include_num_input_tokens_seen",),
}
AT_LEAST_ONE = (
    "per_device_train_batch_size",
    "gradient_accumulation_steps",
    "max_batch_tokens",
    "lora_r",
)
STATED_IDS = ("pad_token_id", "eos_token_id", "decoder_start_token_id", "first_sentinel")
PRIVATE_HELP = "A new repository is private unless this is false. If it is true, a public one is refused."


def option(default: Any, text: str, choices: Collection[str] = ()) -> Any:
    return field(default=default, metadata={"help": text, **({"choices": choices} if choices else {})})


@dataclass
class StageConfig(TrainingArguments):
    """What every trainer takes. Each field is also a flag, and a key of a recipe, and carries its own help."""

    METRICS: ClassVar[tuple[str, ...]] = ("accuracy", "loss")

    learning_rate: float = option(3e-5, "The peak learning rate.")
    per_device_train_batch_size: int = option(16, "Rows in each process's batch. Memory depends on max_batch_tokens.")
    logging_steps: float = option(10, "Record the loss every this many steps.")
    save_steps: float = option(100, "Save a point to resume from every this many steps.")
    eval_strategy: str = option("epoch", "When to validate while training.", ("no", "steps", "epoch"))
    load_best_model_at_end: bool | None = option(
        None, "Keep the weights that validate best. By default, if there are labelled validation rows."
    )
    use_cpu: bool = option(False, "Train on the CPU even if there is a GPU.")
    ddp_broadcast_buffers: bool | None = option(
        False, "The models' buffers are constants, so processes need not share them."
    )
    bf16: bool | None = option(None, "Compute in bfloat16. By default, on a GPU that has it.")
    cpu_bf16: bool = option(False, "Also use bfloat16 by default on a CPU that has instructions for it.")
    hub_private_repo: bool | None = option(None, PRIVATE_HELP)

    model_revision: str | None = option(None, "The branch, tag or commit of a model on the Hub.")
    max_seq_length: int | None = option(None, "Tokens in a sequence: by default 1,024, or as many as the model takes.")
    max_batch_tokens: int | None = option(
        None, "Tokens in a micro-batch. It changes speed and memory, not the gradient."
    )
    dropout: float | None = option(None, "Replace the model's dropout rates.")
    use_peft: bool = option(False, "Train LoRA adapters, the markers and the head, and merge them at the end.")
    lora_r: int = option(16, "LoRA's rank.")
    lora_alpha: int = option(32, "LoRA's scale, times its rank.")

    pad_token_id: int | None = option(None, "For a sentencepiece T5 whose files omit it.")
    eos_token_id: int | None = option(None, "For a sentencepiece T5 whose files omit it.")
    decoder_start_token_id: int | None = option(None, "For a T5 whose files omit it.")
    first_sentinel: int | None = option(None, "The first <extra_id_N> that the model uses: 0 for T5, 1 for LongLM.")
    sentinel_order: str | None = option(
        None, "How ids run from <extra_id_0>, for a T5 whose files omit it.", ("ascending", "descending")
    )

    def __post_init__(self) -> None:
        self._refuse_mistakes()
        # Without this, processes on a CPU would each train a model of their own.
        self.use_cpu = self.use_cpu or not torch.accelerator.is_available()
        if self.bf16 is None:
            if self.use_cpu:
                self.bf16 = self.cpu_bf16 and cpu_has_bfloat16()
            else:
                self.bf16 = not self.fp16 and torch.cuda.is_available() and torch.cuda.is_bf16_supported(False)
        # Trainer would demand that saving and validating keep one rhythm, which the trainers here see to.
        wants_best, self.load_best_model_at_end = self.load_best_model_at_end, False
        try:
            super().__post_init__()
        except ValueError as error:
            raise UserError(str(error)) from error
        self.load_best_model_at_end = wants_best
        self._n_gpu = min(self.n_gpu, 1)  # more GPUs take more processes; DataParallel can't split micro-batches

    @classmethod
    def of(cls, args: TrainingArguments | None) -> Self:
        """Plain `TrainingArguments` become this class, with their own values."""
        if args is None or isinstance(args, cls):
            return args or cls()
        names = {each.name for each in fields(cls) if each.init}
        return cls(**{each.name: getattr(args, each.name) for each in fields(args) if each.name in names})

    def warn_of_idle_settings(self) -> None:
        plain = {each.name: each.default for each in fields(TrainingArguments)}
        for reason, names in WITHOUT_EFFECT.items():
            for name in names:
                if getattr(self, name) not in (plain[name], []):
                    logger.warning("%s has no effect here: %s", name, reason)

    def check_metric(self) -> None:
        """Where no `compute_metrics` can add another."""
        if (self.metric_for_best_model or "loss").removeprefix("eval_") not in self.METRICS:
            raise UserError(f"metric_for_best_model is {' or '.join(self.METRICS)}, not {self.metric_for_best_model!r}")

    @property
    def place_model_on_device(self) -> bool:
        """With `bf16_full_eval`, Trainer would leave that to its own evaluation loop, which is not used."""
        return True

    def check_installed(self) -> None:
        """Trainer would find these missing only when training starts."""
        try:
            Trainer.get_optimizer_cls_and_kwargs(self)
            for callback in get_reporting_integration_callbacks(self.report_to):
                callback()
        except (ImportError, RuntimeError, ValueError) as error:
            raise UserError(f"optim or report_to can't be used: {error}") from error

    def _refuse_mistakes(self) -> None:
        for name, switch in SHARDING_ENGINES.items():
            if getattr(self, name) or parse_flag_from_env(switch):
                raise UserError(f"{name} is not supported; to save memory, use use_peft or gradient_checkpointing")
        for name in UNSUPPORTED:
            if getattr(self, name):
                raise UserError(f"{name} is not supported: the trainers bring their own batches, loss and resuming")
        for least, names in (
            (1, AT_LEAST_ONE),
            (0, (*STATED_IDS, "seed", "num_train_epochs", "learning_rate", "weight_decay")),
        ):
            for name in names:
                if getattr(self, name) is not None and not getattr(self, name) >= least:
                    raise UserError(f"{name} must be at least {least}, not {getattr(self, name)}")
        if self.dropout is not None and not 0 <= self.dropout < 1:
            raise UserError(f"dropout must be from 0 to below 1, not {self.dropout}")
        if self.train_sampling_strategy not in ("random", "sequential"):
            raise UserError("train_sampling_strategy is random or sequential; batches are already split by length")
