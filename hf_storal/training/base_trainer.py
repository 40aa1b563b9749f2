"""What the three trainers share: micro-batches with the whole batch's gradient, exact resuming, and LoRA."""

import contextlib
import copy
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from accelerate.state import AcceleratorState
from accelerate.utils import gather_object
from safetensors.torch import save_file
from transformers import PrinterCallback, ProgressCallback, Trainer, set_seed
from transformers.trainer_utils import IntervalStrategy, SaveStrategy
from transformers.utils import SAFE_WEIGHTS_NAME

from hf_storal.errors import UserError
from hf_storal.inference.backbone import Backbone
from hf_storal.models.batching import default_batch_tokens
from hf_storal.models.layouts import Layouts
from hf_storal.training.configs import STATED_IDS, StageConfig
from hf_storal.training.fast_path import sparse_embedding_gradients, use_fast_path
from hf_storal.training.loader import Examples, Loader
from hf_storal.training.lora import Lora
from hf_storal.training.progress import Progress
from hf_storal.training.resuming import ResumePoints, begin_checkpoint
from hf_storal.writing import naming_failures, replacing, replacing_files

DIVERGED = "training has diverged, and the model's numbers overflowed; lower the learning rate"


def open_backbone(model: str | Path | Backbone, args: StageConfig, **stated: Any) -> Backbone:
    """Also sets the seed, since a new head comes next."""
    set_seed(args.seed)
    if isinstance(model, Backbone):
        return model
    stated |= {name: getattr(args, name) for name in (*STATED_IDS, "sentinel_order")}
    backbone = Backbone(model, args.model_revision, args.hub_token, **stated)
    if backbone.family == "causal":
        raise UserError(f"{model}: a decoder-only model can't be a stage's start; use it with predict, evaluate or app")
    if backbone.family == "t5" and (args.fp16 or args.fp16_full_eval):
        raise UserError("T5 overflows in fp16; use bf16")
    if args.dropout is not None:
        backbone.set_dropout(args.dropout)
    return backbone


class StageTrainer(Trainer):
    keeps_best = True
    control: Any
    layouts: Layouts
    method: str  # the objective or the scoring, for the stage's record

    def __init__(
        self,
        model: Any,
        args: StageConfig,
        train_dataset: Examples | None,
        eval_dataset: Examples | None,
        processing_class: Any,
        marker_ids: Sequence[int] = (),
        **kwargs: Any,
    ) -> None:
        if args.push_to_hub:
            raise UserError("a trainer doesn't push; use push_to_hub with a command, or with training.stage.run_stage")
        args = copy.copy(args)
        resume_points = ResumePoints(args.save_strategy.value)
        args.save_strategy, args.save_total_limit = SaveStrategy.STEPS, None  # ResumePoints decides both
        if eval_dataset is None:
            args.eval_strategy = IntervalStrategy.NO
        if self.keeps_best and args.eval_strategy != IntervalStrategy.NO:
            args.load_best_model_at_end = True
            if args.metric_for_best_model is None:
                args.metric_for_best_model, args.greater_is_better = "accuracy", True
        self.lora = Lora(model, args.lora_r, args.lora_alpha, marker_ids) if args.use_peft and train_dataset else None
        if args.device.type == "cpu":
            use_fast_path(model)
        AcceleratorState._reset_state()  # it is global, and holds the last trainer's precision
        super().__init__(model, args, None, train_dataset, eval_dataset, processing_class=processing_class, **kwargs)
        self.remove_callback(PrinterCallback)
        self.remove_callback(ProgressCallback)
        self.progress = Progress()
        self.add_callback(self.progress)
        self.add_callback(resume_points)
        self.pad_token_id = self.layouts.pad
        self.batch_tokens = args.max_batch_tokens or default_batch_tokens(args.device)

    def train(self, *args: Any, **kwargs: Any) -> Any:
        with contextlib.closing(self.progress):  # or its bar would be drawn over an error
            output = super().train(*args, **kwargs)
        if not all(weight.isfinite().all() for weight in self.model.parameters() if weight.requires_grad):
            raise UserError(DIVERGED)
        # From here on the model scores as its saved checkpoint will: merged, and in full precision.
        self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False)
        self.model_wrapped = self.model
        if self.lora:
            self.lora.merge()
            self.lora = None
        return output

    def get_train_dataloader(self) -> Loader:
        if self.train_dataset is None:
            raise UserError("there is no training data")
        return Loader(self.train_dataset, self.args, self.pad_token_id, self.batch_tokens)

    def get_resumed_dataloader(self, loader: Loader, batches_done: int) -> Loader:
        return dataclasses.replace(loader, first_batch=batches_done)

    def get_batch_samples(self, batches: Iterator[Any], count: int, device: torch.device) -> tuple[list[Any], int]:
        """The batches of one optimizer step, and how many labels they hold in all processes together."""
        samples, _ = super().get_batch_samples(batches, count, device)
        labels = torch.tensor(sum(sum(sample["label_counts"]) for sample in samples), device=device)
        return samples, int(self.accelerator.reduce(labels, "sum"))

    def training_step(self, model: Any, inputs: dict[str, Any], num_items_in_batch: int) -> torch.Tensor:
        model.train()
        total = torch.zeros((), device=self.args.device)
        last = inputs["micro_batches"][-1]
        for batch, labels in zip(inputs["micro_batches"], inputs["label_counts"], strict=True):
            # Processes differ in their number of micro-batches, so they exchange gradients after the last alone.
            with contextlib.nullcontext() if batch is last else self._accumulating(model):
                # Gradients are averaged over processes, and the world size undoes that.
                share = labels * self.args.world_size / max(num_items_in_batch, 1)
                loss = self.mean_loss(model, self._prepare_inputs(batch)) * share
                self.accelerator.backward(loss)
            total += loss.detach()
        return total

    @contextlib.contextmanager
    def _accumulating(self, model: Any) -> Iterator[None]:
        with self.accelerator.no_sync(model), sparse_embedding_gradients(self.model):
            yield

    def mean_loss(self, model: Any, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        return model(**batch).loss

    def evaluate(self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval") -> Any:
        examples = self.eval_dataset if eval_dataset is None else self.prepare(eval_dataset, metric_key_prefix)
        if examples is None:
            raise UserError("there is no validation data")
        metrics = {f"{metric_key_prefix}_{key}": value for key, value in self.measure(examples).items()}
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def evaluating(self) -> contextlib.AbstractContextManager[Any]:
        """Half precision by autocast: casting the weights, as Trainer does, would round the checkpoint."""
        self.model.eval()
        if not (self.args.bf16_full_eval or self.args.fp16_full_eval):
            return contextlib.nullcontext()
        return torch.autocast(self.args.device.type, torch.bfloat16 if self.args.bf16_full_eval else torch.float16)

    def prepare(self, rows: Any, source: str) -> Any:
        """A raw Dataset as examples."""
        raise NotImplementedError

    def measure(self, examples: Any) -> dict[str, float]:
        raise NotImplementedError

    def own_rows(self, count: int) -> range:
        return range(self.args.process_index, count, self.args.world_size)

    def from_all_processes(self, values: list[Any]) -> list[Any]:
        return gather_object(values) if self.args.world_size > 1 else values

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        folder = Path(output_dir or self.args.output_dir)
        if not self.args.should_save:
            return
        if _internal_call:  # a point to resume from needs only the weights that change
            begin_checkpoint(folder)
            trained = {name: weight.data for name, weight in self.model.named_parameters() if weight.requires_grad}
            with replacing(folder / SAFE_WEIGHTS_NAME) as partial:
                save_file(trained, partial)
        elif self.lora:
            raise UserError("the LoRA adapters are merged when training ends; save the model after train()")
        else:
            # Trainer's own saving adds training_args.bin, which would hold the Hub token.
            with replacing_files(folder) as scratch:
                with naming_failures(folder / SAFE_WEIGHTS_NAME):
                    self.model.save_pretrained(scratch, save_original_format=False)
                self.processing_class.save_pretrained(scratch)

    def _save_checkpoint(self, *args: Any, **kwargs: Any) -> None:
        with naming_failures(Path(self.args.output_dir, f"checkpoint-{self.state.global_step}")):
            super()._save_checkpoint(*args, **kwargs)

    def _issue_warnings_after_load(self, loaded: Any) -> None:
        trained = {name for name, weight in self.model.named_parameters() if weight.requires_grad}
        if loaded.unexpected_keys or trained & set(loaded.missing_keys):
            raise UserError(f"{self.args.output_dir}: the checkpoint to resume from belongs to another model")
