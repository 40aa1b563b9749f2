"""Each kind of stage's settings: TrainingArguments, and a few more."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch
from transformers import Trainer, TrainingArguments
from transformers.integrations import get_reporting_integration_callbacks

from hf_storal.errors import UserError

# Trainer features that replace the step or the loader that the trainers here bring.
UNSUPPORTED = (
    "deepspeed",
    "fsdp",
    "label_smoothing_factor",
    "auto_find_batch_size",
    "save_only_model",
    "ignore_data_skip",
    "resume_from_checkpoint",
    "hub_revision",
)
AT_LEAST_ONE = (
    "per_device_train_batch_size",
    "gradient_accumulation_steps",
    "max_batch_tokens",
    "lora_r",
)
STATED_IDS = ("pad_token_id", "eos_token_id", "decoder_start_token_id", "first_sentinel")


def option(default: Any, text: str, *choices: str) -> Any:
    return field(default=default, metadata={"help": text, **({"choices": choices} if choices else {})})


@dataclass
class StageConfig(TrainingArguments):
    METRICS: ClassVar[tuple[str, ...]] = ("accuracy", "loss")

    learning_rate: float = option(3e-5, "The peak learning rate.")
    per_device_train_batch_size: int = option(16, "Rows in each process's batch. Memory depends on max_batch_tokens.")
    logging_steps: float = option(10, "Record the loss every this many steps.")
    save_steps: float = option(100, "Save a point to resume from every this many steps.")
    eval_strategy: str = option("epoch", "When to validate while training.", "no", "steps", "epoch")
    use_cpu: bool = option(False, "Train on the CPU even if there is a GPU.")
    ddp_broadcast_buffers: bool | None = option(
        False, "The models' buffers are constants, so processes need not share them."
    )
    bf16: bool | None = option(None, "Compute in bfloat16. By default, on a GPU that has it.")
    cpu_bf16: bool = option(False, "Also use bfloat16 by default on a CPU that has instructions for it.")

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
        None, "How ids run from <extra_id_0>, for a T5 whose files omit it.", "ascending", "descending"
    )

    def __post_init__(self) -> None:
        self._refuse_mistakes()
        # Without this, processes on a CPU would each train a model of their own.
        self.use_cpu = self.use_cpu or not torch.accelerator.is_available()
        if self.bf16 is None:
            if self.use_cpu:
                self.bf16 = self.cpu_bf16 and torch.cpu._is_avx512_bf16_supported()
            else:
                self.bf16 = not self.fp16 and torch.cuda.is_available() and torch.cuda.is_bf16_supported(False)
        self.load_best_model_at_end = False  # each trainer decides, once it has seen its data
        try:
            super().__post_init__()
        except ValueError as error:
            raise UserError(str(error)) from error
        self._n_gpu = min(self.n_gpu, 1)  # more GPUs take more processes; DataParallel can't split micro-batches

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
        if (self.metric_for_best_model or "loss").removeprefix("eval_") not in self.METRICS:
            raise UserError(f"metric_for_best_model is {' or '.join(self.METRICS)}, not {self.metric_for_best_model!r}")
        for name in UNSUPPORTED:
            if getattr(self, name):
                raise UserError(f"{name} is not supported; docs/training.md says what takes its place")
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


@dataclass
class ContinualConfig(StageConfig):
    METRICS: ClassVar[tuple[str, ...]] = ("loss",)

    objective: str | None = option(
        None, "By default infilling for T5, and mlm for encoders.", "infilling", "continuation", "mix", "mlm", "wwm"
    )
    validation_split_percentage: float = option(5, "The share of text held out when no validation data is given.")
    shuffle_texts: bool = option(False, "Shuffle the texts before they are joined into blocks, as ATOMIC needs.")

    def __post_init__(self) -> None:
        if not 0 <= self.validation_split_percentage <= 50:
            raise UserError(f"validation_split_percentage is from 0 to 50, not {self.validation_split_percentage}")
        super().__post_init__()


@dataclass
class ChoiceConfig(StageConfig):
    scoring: str | None = option(
        None,
        "By default that of a choice checkpoint, or else marker (pair in a transfer stage).",
        *("marker", "marker_decoder", "pair", "likelihood", "nli"),
    )
    prompt: str | None = option(
        None, "For likelihood: the words between story and candidate. By default, ask for a moral."
    )
    fresh_negatives: bool = option(
        False, "Each epoch, shuffle the candidates and draw the wrong ones from other training rows."
    )
    hard_negatives: int = option(0, "How many of a row's fresh negatives share words with its story.")

    def __post_init__(self) -> None:
        if self.hard_negatives < 0 or (self.hard_negatives and not self.fresh_negatives):
            raise UserError("hard_negatives is a count from 0, and needs fresh_negatives")
        super().__post_init__()


@dataclass
class TransferConfig(ChoiceConfig):
    learning_rate: float = option(5e-5, "The peak learning rate.")
    max_seq_length: int | None = option(128, "Tokens in a sequence.")
