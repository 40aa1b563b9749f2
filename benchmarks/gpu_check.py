"""`python -m benchmarks.gpu_check`: does the GPU compute what the CPU does, and how fast? It downloads nothing.

Each family is built at a real size with random weights. The reference is its plain model on the CPU, on one padded
batch. With no GPU the CPU takes its place, which checks the fast path and says nothing of a GPU.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import torch
import transformers as tf
from datasets import Dataset

from benchmarks.stock import stock_trainer
from hf_storal import ChoiceConfig, ChoiceTrainer, load_pipeline
from hf_storal.data.bundled import sample_pairs
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.models import FAMILIES, SCORERS
from hf_storal.models.batching import collate
from hf_storal.training.labelled import choice_examples
from tests import tiny_models

# A tiny checkpoint lends its tokenizer. The sizes are t5-base's, bert-base's and GPT-2's.
REAL_SIZES = {
    "t5": (
        tiny_models.make_t5,
        tf.T5ForConditionalGeneration,
        tf.T5Config(d_model=768, d_ff=3072, num_layers=12, num_heads=12, decoder_start_token_id=0),
    ),
    "encoder": (tiny_models.make_bert, tf.BertForPreTraining, tf.BertConfig()),
    "causal": (tiny_models.make_gpt2, tf.GPT2LMHeadModel, tf.GPT2Config(bos_token_id=0, eos_token_id=0)),
}
TOLERANCE = 1e-3  # of an error, as a share of the reference's size
LENGTH = 512
CHECKED_ROWS = 2


def build(family, folder, is_tiny):
    make_tiny, model_class, config = REAL_SIZES[family]
    make_tiny(folder)
    if not is_tiny:
        torch.manual_seed(0)
        model_class(config).save_pretrained(folder)
    return folder


def sample_rows(count):
    """Stories of unequal lengths, each with five candidates."""
    pairs = sample_pairs("en")

    def row(at):
        morals = [pairs[(at + 7 * place) % len(pairs)]["moral"] for place in range(5)]
        return {"story": pairs[at % len(pairs)]["story"][: 150 + 190 * (at % 4)], "candidates": morals, "label": 0}

    return Dataset.from_list(list(map(row, range(count))))


def plain(checkpoint, rows, dropout=None):
    """The model with no fast path, and a function from some rows' places to one padded batch."""
    backbone = Backbone(checkpoint)
    if dropout is not None:
        backbone.set_dropout(dropout)
    processor = backbone.processor(backbone.scoring)
    examples = choice_examples(rows, processor, "rows")
    model = backbone.choice_model(backbone.scoring)
    model.freeze_unused()
    return model, lambda places: collate([examples.example(at, 0) for at in places], processor.layouts.pad)


def with_head(base, scoring, folder):
    torch.manual_seed(0)
    backbone = Backbone(base)
    backbone.choice_model(scoring).save_pretrained(folder)
    backbone.processor(scoring, LENGTH).save_pretrained(folder)
    return folder


def gradients_of(model):
    found = {name: weight.grad for name, weight in model.named_parameters() if weight.grad is not None}
    return {name: gradient.to_dense().to("cpu", copy=True) for name, gradient in found.items()}


class KeepGradients(tf.TrainerCallback):
    def on_pre_optimizer_step(self, args, state, control, model, **_):
        self.gradients = gradients_of(model)


def our_trainer(checkpoint, rows, batch, folder, callbacks=None, **options):
    options |= {"num_train_epochs": 1, "save_strategy": "no", "disable_tqdm": True, "bf16": False}
    args = ChoiceConfig(folder, per_device_train_batch_size=batch, train_sampling_strategy="sequential", **options)
    return ChoiceTrainer(str(checkpoint), args, rows, callbacks=callbacks)


def relative_error(found, expected):
    """Of two sets of tensors by name. One that is missing counts as zeros."""
    gaps = ((found.get(name, 0) - expected.get(name, 0)).square().sum() for name in found.keys() | expected.keys())
    return float((sum(gaps) / sum(tensor.square().sum() for tensor in expected.values())).sqrt())


def errors(checkpoint, device, folder):
    """Of the trainer's logits and gradients, and of the pipeline's logits."""
    rows = sample_rows(CHECKED_ROWS)
    model, batch = plain(checkpoint, rows, dropout=0)
    output = model.train()(**batch(range(len(rows))))
    output.loss.backward()
    kept = KeepGradients()
    options = {"dropout": 0, "learning_rate": 0, "optim": "sgd", "max_grad_norm": 0}
    trainer = our_trainer(checkpoint, rows, len(rows), folder, [kept], **options)
    trainer.train()
    piped = load_pipeline(checkpoint, device=device).logits(rows["story"][:], rows["candidates"][:], "rows")
    logits = {"logits": output.logits.detach()}
    return [
        relative_error({"logits": torch.from_numpy(trainer.predict(rows).predictions)}, logits),
        relative_error(kept.gradients, gradients_of(model)),
        relative_error({"logits": torch.stack([torch.as_tensor(row).cpu() for row in piped])}, logits),
    ]


def seconds(work):
    started = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def times(checkpoint, device, folder, size, steps):
    """Ours and stock, in training and then in inference. The checks before have warmed the device."""
    rows = sample_rows(size * steps)
    training = seconds(our_trainer(checkpoint, rows, size, folder).train)
    model, batch = plain(checkpoint, rows)
    stock_training = seconds(stock_trainer(model, range(len(rows)), batch, folder, size).train)
    pipeline = load_pipeline(checkpoint, device=device)
    inference = seconds(lambda: pipeline.logits(rows["story"][:], rows["candidates"][:], "rows"))

    @torch.no_grad()
    def score_padded():
        for start in range(0, len(rows), size):
            model(**{key: value.to(device) for key, value in batch(range(start, start + size)).items()})

    model.eval()
    return [(training, stock_training), (inference, seconds(score_padded))]


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--tiny", action="store_true", help="Use tiny models, to try this script itself.")
    args = parser.parse_args(argv)
    tf.logging.set_verbosity_error()
    tf.logging.disable_progress_bar()
    has_gpu = torch.cuda.is_available()
    device, (size, steps) = ("cuda", (16, 10)) if has_gpu else ("cpu", (4, 2))
    print(f"torch {torch.__version__}, float32, on {torch.cuda.get_device_name() if has_gpu else 'the CPU'}.\n")
    print("| family | scoring | logits' error | gradients' | pipeline's | |\n|---|---|---|---|---|---|", flush=True)
    failures, timed = 0, []
    for name in args.families:
        with tempfile.TemporaryDirectory() as scratch:
            base, family = build(name, Path(scratch, "base"), args.tiny), FAMILIES[name]
            for scoring in (each for each in family.scorings() if not SCORERS[each].borrows_head):
                checkpoint = with_head(base, scoring, Path(scratch, "checkpoint"))
                found = errors(checkpoint, device, scratch)
                agrees = all(error < TOLERANCE for error in found)  # which NaN is not
                failures += not agrees
                cells = [name, scoring, *(f"{error:.1e}" for error in found), "agrees" if agrees else "DIFFERS"]
                print("|", " | ".join(cells), "|", flush=True)
                if scoring == family.usual_scoring:
                    timed.append((name, scoring, times(checkpoint, device, scratch, size, steps)))
    print(f"\nSeconds for {steps} batches of {size} rows. Stock is the plain model on padded batches, in Trainer.\n")
    print("| family | scoring | training | stock | ratio | inference | stock | ratio |\n" + "|---" * 8 + "|")
    for name, scoring, pairs in timed:
        cells = [f"{figure:.2f}" for ours, stock in pairs for figure in (ours, stock, stock / ours)]
        print("|", " | ".join([name, scoring, *cells]), "|")
    print("\n" + (f"{failures} differ by {TOLERANCE} or more." if failures else f"All agree within {TOLERANCE}."))
    if not has_gpu:
        print("There is no GPU here, so the GPU path is still untested.")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
