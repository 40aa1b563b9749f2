"""What the trainers share: micro-batches with the whole batch's gradient, exact resuming, and LoRA."""

import contextlib
import copy
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import torch
from accelerate.state import AcceleratorState
from accelerate.utils import gather_object
from accelerate.utils.memory import clear_device_cache
from safetensors.torch import save_file
from transformers import EvalPrediction, PrinterCallback, ProgressCallback, Trainer, TrainingArguments
from transformers.trainer_pt_utils import nested_numpify
from transformers.trainer_utils import IntervalStrategy, SaveStrategy
from transformers.utils import SAFE_WEIGHTS_NAME

from hf_storal.errors import UserError
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.retrieval import RetrievalIndex
from hf_storal.models.batching import default_batch_tokens
from hf_storal.models.layouts import Layouts
from hf_storal.store.output_folder import OutputFolder
from hf_storal.store.replacing import naming_failures, replacing
from hf_storal.training.fast_path import sparse_embedding_gradients, use_fast_path
from hf_storal.training.loader import Loader
from hf_storal.training.lora import Lora, add_lora
from hf_storal.training.progress import Progress
from hf_storal.training.resuming import ResumePoints, begin_checkpoint
from hf_storal.training.stage_config import StageConfig
from hf_storal.training.starting import Setup, Split, check_optimizer, is_peft, open_backbone

DIVERGED = "training has diverged, and the model's numbers overflowed; lower the learning rate"
UNSPLIT = 2**40  # a budget of tokens that no batch reaches


class StageTrainer(Trainer):
    """The base of the trainers, each of which names its `config_class` and defines `set_up`.

    Args:
        model: A folder or Hub id, of a model or a peft adapter, or a loaded model. One that has the right head is
            trained in place.
        args: The trainer's own config, or plain `TrainingArguments`.
        train_dataset: A `Dataset`, with the columns that the trainer names.
        eval_dataset: The same, or a dict of them by name.
        sources: What messages call those two.
        processing_class: A tokenizer or processor. By default the checkpoint's.
        **kwargs: Those of `Trainer`, such as `compute_metrics`, `compute_loss_func` and `callbacks`.
    """

    config_class: ClassVar[type[StageConfig]]
    keeps_best = True  # by default
    control: Any
    layouts: Layouts
    method: str  # the objective or the scoring, for the stage's record
    index: RetrievalIndex | None = None  # it is saved with the model

    def __init__(
        self,
        model: Any,
        args: TrainingArguments | None = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        sources: tuple[str, str] = ("train_dataset", "eval_dataset"),
        processing_class: Any = None,
        **kwargs: Any,
    ) -> None:
        args = self.config_class.of(args)
        self.check_arguments(args, kwargs)
        backbone = open_backbone(model, args, processing_class)
        setup = self.set_up(backbone, args, Split(train_dataset, sources[0]), Split(eval_dataset, sources[1]))
        network, processing_class = setup.network, setup.processor or backbone.tokenizer
        network.config.update(backbone.inherited_config())
        if not (kwargs.get("compute_metrics") or isinstance(setup.validation, dict)):
            args.check_metric()
        self.lora = Lora.of(model) if is_peft(model) else None
        if args.use_peft and setup.train and not self.lora:
            targets = backbone.traits.lora_targets(network)
            self.lora = add_lora(network, targets, args.lora_r, args.lora_alpha, setup.marker_ids)
        check_optimizer(kwargs.get("optimizers", [None])[0], network)
        vars(network)["trained_with"] = processing_class  # for a trainer that is handed this model next
        use_fast_path(network, args.device)
        AcceleratorState._reset_state()  # it is global, and holds the last trainer's precision
        self.progress, resume_points = Progress(), ResumePoints(args.save_strategy.value, args.save_total_limit)
        # Ours come before the caller's, which so have the last word on saving, validating and stopping.
        kwargs["callbacks"] = [self.progress, resume_points, *(kwargs.get("callbacks") or [])]
        kwargs |= {"processing_class": processing_class, "data_collator": None, "model_init": None}
        kwargs |= {"train_dataset": setup.train, "eval_dataset": setup.validation}
        super().__init__(network, self._settled(args, setup.validation), **kwargs)
        if type(self.callback_handler.callbacks[-1]) in (PrinterCallback, ProgressCallback):
            self.callback_handler.callbacks.pop()  # Trainer's own, which would write to stdout
        self.pad_token_id = self.layouts.pad
        self.batch_tokens = args.max_batch_tokens or default_batch_tokens(args.device)
        # A loss that is not a mean over labels can't be put together from parts of a batch.
        has_own_loss = self.compute_loss_func or type(self).compute_loss is not StageTrainer.compute_loss
        self.splits_batches = not (has_own_loss or setup.needs_whole_batch)

    def check_arguments(self, args: StageConfig, kwargs: dict[str, Any]) -> None:
        if args.push_to_hub:
            raise UserError("a trainer doesn't push; use push_to_hub with a command, or with run_stage")
        for name in ("data_collator", "model_init"):
            if kwargs.get(name):
                raise UserError(f"{name} is not supported: the trainer makes its own batches, and takes a model")
        args.warn_of_idle_settings()

    def set_up(self, backbone: Backbone, args: Any, train: Split, validation: Split) -> Setup:
        """Set `layouts` and `method`, tokenise the rows, and only then load the weights."""
        raise NotImplementedError

    def _settled(self, given: StageConfig, eval_dataset: Any) -> StageConfig:
        args = copy.copy(given)
        args.save_strategy, args.save_total_limit = SaveStrategy.STEPS, None  # ResumePoints decides both
        if eval_dataset is None:
            args.eval_strategy = IntervalStrategy.NO
        wants_best = self.keeps_best if args.load_best_model_at_end is None else args.load_best_model_at_end
        args.load_best_model_at_end = wants_best and args.eval_strategy != IntervalStrategy.NO
        if args.load_best_model_at_end and args.metric_for_best_model is None:
            first_set = f"{next(iter(eval_dataset))}_" if isinstance(eval_dataset, dict) else ""
            args.metric_for_best_model, args.greater_is_better = first_set + args.METRICS[0], args.METRICS[0] != "loss"
        return args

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
        budget = self.batch_tokens if self.splits_batches else UNSPLIT
        return Loader(self.train_dataset, self.args, self.pad_token_id, budget)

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
                loss = self.compute_loss(model, self._prepare_inputs(batch), num_items_in_batch=num_items_in_batch)
                # Gradients are averaged over processes, and the world size undoes that.
                share = bool(labels) if self.compute_loss_func else labels / max(num_items_in_batch, 1)
                loss = loss * (share * self.args.world_size)
                self.accelerator.backward(loss)
            total += loss.detach()
        if self.args.torch_empty_cache_steps and self.state.global_step % self.args.torch_empty_cache_steps == 0:
            clear_device_cache()
        return total

    @contextlib.contextmanager
    def _accumulating(self, model: Any) -> Iterator[None]:
        with self.accelerator.no_sync(model), sparse_embedding_gradients(self.model):
            yield

    def compute_loss(
        self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        """The mean over this batch's labels or, as in Trainer, whatever `compute_loss_func` gives."""
        if self.compute_loss_func:
            outputs = model(**{key: value for key, value in inputs.items() if key != "labels"})
            loss = self.compute_loss_func(outputs, inputs["labels"], num_items_in_batch=num_items_in_batch)
        elif return_outputs:
            loss = (outputs := model(**inputs)).loss
        else:
            return self.mean_loss(model, inputs)
        return (loss, outputs) if return_outputs else loss

    def mean_loss(self, model: Any, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        return model(**batch).loss

    def evaluate(self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval") -> Any:
        given = self.eval_dataset[eval_dataset] if isinstance(eval_dataset, str) else None
        examples = given or (
            self.eval_dataset if eval_dataset is None else self.prepare_all(eval_dataset, metric_key_prefix)
        )
        if examples is None:
            raise UserError("there is no validation data")
        named = {f"{name}_": rows for name, rows in examples.items()} if isinstance(examples, dict) else {"": examples}
        metrics = {
            f"{metric_key_prefix}_{name}{key}": value
            for name, rows in named.items()
            for key, value in self.measure(rows).items()
        }
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def prepare_all(self, rows: Any, source: str, **options: Any) -> Any:
        """None, one Dataset, or several by name."""
        if isinstance(rows, dict):
            return {name: self.prepare(each, f"{source} {name}", **options) for name, each in rows.items()}
        return None if rows is None else self.prepare(rows, source, **options)

    def own_metrics(self, predictions: Any, labels: Any) -> dict[str, float]:
        """Those of the caller's `compute_metrics`."""
        return dict(self.compute_metrics(EvalPrediction(predictions, labels))) if self.wants_predictions else {}

    @property
    def wants_predictions(self) -> bool:
        return self.compute_metrics is not None and not self.args.prediction_loss_only

    def for_metrics(self, logits: torch.Tensor, labels: torch.Tensor) -> Any:
        if self.preprocess_logits_for_metrics:
            logits = self.preprocess_logits_for_metrics(logits, labels)
        return nested_numpify(logits)

    def on_rows_scored(self) -> None:
        self.control = self.callback_handler.on_prediction_step(self.args, self.state, self.control)

    def evaluating(self) -> contextlib.AbstractContextManager[Any]:
        """Half precision by autocast: casting the weights, as Trainer does, would round the checkpoint."""
        self.model.eval()
        if not (self.args.bf16_full_eval or self.args.fp16_full_eval):
            return contextlib.nullcontext()
        return torch.autocast(self.args.device.type, torch.bfloat16 if self.args.bf16_full_eval else torch.float16)

    @staticmethod
    def check_rows(backbone: Backbone, args: Any, sources: dict[str, Any], trains: bool) -> None:
        """Find out from the tokenizer alone whether these rows, by their source's name, suit the model."""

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
            if self.lora:  # tied adapters are transposed views of each other
                trained = {name: each.clone(memory_format=torch.contiguous_format) for name, each in trained.items()}
            with replacing(folder / SAFE_WEIGHTS_NAME) as partial:
                save_file(trained, partial)
        elif self.lora:
            raise UserError("the LoRA adapters are merged when training ends; save the model after train()")
        else:
            output = OutputFolder(folder, SAFE_WEIGHTS_NAME, tenant="model")
            with output.locked(), output.writing() as scratch:
                self.write_checkpoint(scratch)

    def write_checkpoint(self, empty_folder: Path) -> None:
        """Trainer's own saving adds training_args.bin, which would hold the Hub token."""
        with naming_failures(empty_folder / SAFE_WEIGHTS_NAME):
            self.model.save_pretrained(empty_folder, save_original_format=False)
        self.processing_class.save_pretrained(empty_folder)
        if self.index:
            self.index.save(empty_folder)

    def _save_checkpoint(self, *args: Any, **kwargs: Any) -> None:
        with naming_failures(Path(self.args.output_dir, f"checkpoint-{self.state.global_step}")):
            super()._save_checkpoint(*args, **kwargs)

    def _issue_warnings_after_load(self, loaded: Any) -> None:
        trained = {name for name, weight in self.model.named_parameters() if weight.requires_grad}
        if loaded.unexpected_keys or trained & set(loaded.missing_keys):
            raise UserError(f"{self.args.output_dir}: the checkpoint to resume from belongs to another model")
