"""`python -m benchmarks.distillation DATA` trains the students, adds their rows to results/distillation, and resumes.

The default model teaches, in int8. Its morals and scores are kept there too; without them a run takes hours.
With `--split validation`, flags that it does not know go to the distill stages, so that settings can be tried.
"""

import argparse
import gc
import json
import time
from pathlib import Path

from benchmarks.default.sets import SPLITS, lines_of, sets, with_controls
from benchmarks.distillation import tables
from hf_storal import Question
from hf_storal.cli import show_progress
from hf_storal.evaluation.copies import right_places
from hf_storal.evaluation.predictions import row_id
from hf_storal.inference.open import open_picker
from hf_storal.inference.pickers.picker import Options, score_all
from hf_storal.models.ranking import pick
from hf_storal.stages.options import Stage
from hf_storal.stages.running import run_stage

# The student, the folder of its training rows, and the sets that it is tested on, its own first.
LANGUAGES = {
    "en": ("sentence-transformers/all-MiniLM-L6-v2", "storal-en/cpt", ["storal", "morables", "tempting-en"]),
    "zh": ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "chengyu-zh", ["idioms", "tempting-zh"]),
}
# Those of results/transfer/recipe.yaml. Validation rows are only reported, so no label chooses any weights.
TRAINING = {
    "scoring": "embedding",
    "max_seq_length": 512,
    "learning_rate": 1e-4,
    "num_train_epochs": 1,
    "warmup_steps": 0.1,
    "dropout": 0,
    "eval_strategy": "no",
    "max_eval_samples": 20,
}
STUDENT_EPOCHS = 3  # which beat one on the Chinese validation rows
TIMED_ROWS = 16


def trained(model, language, args, flags):
    student, source, _ = LANGUAGES[language]
    if model == "untrained":
        return f"{student}:embedding"
    folder, labelled = args.output_dir / language, args.data / source / "train.jsonl"
    folder.mkdir(parents=True, exist_ok=True)
    stories = folder / "stories.jsonl"
    stories.write_text("".join(json.dumps({"story": row["story"]}) + "\n" for row in lines_of(labelled)))
    shared = TRAINING | {"model_name_or_path": student, "validation_file": labelled.with_name("valid.jsonl")}
    taught = shared | {"train_file": stories, "teacher_cache": args.teacher_cache, "teacher_precision": "int8"}
    kind, settings, own_flags = {
        "student": ("distill", taught | {"num_train_epochs": STUDENT_EPOCHS}, flags),
        "student-without-sentences": ("distill", taught | {"story_sentences": False}, flags),
        "true-morals": ("choice", shared | {"train_file": labelled}, []),
    }[model]
    run_stage(Stage.parse(kind, settings | {"output_dir": folder / model}, own_flags))
    gc.collect()
    return folder / model


def score(model, picker, name, rows, split):
    asked, found = list(with_controls(name, rows)), {}
    results = score_all(picker, [Question.of(row) for _, row in asked], name)
    for (own, row), scores in zip(asked, results, strict=True):
        candidates = row["candidates"]
        is_right = pick(candidates, scores.probabilities) in right_places(candidates, row["label"])
        found.setdefault((own, model), {})[row_id(row["story"], candidates)] = int(is_right)
    kept = sorted((tables.stored(split) | found).items())
    lines = (json.dumps({"set": own, "model": by, "right": right}) + "\n" for (own, by), right in kept)
    tables.path_of(split).write_text("".join(lines))


def rows_a_second(model, precision, rows):
    """After one other row, which loads the model."""
    picker = open_picker(model, options=Options(precision=precision))
    first, *timed = map(Question.of, rows[: TIMED_ROWS + 1])
    picker.score([first])
    start = time.perf_counter()
    picker.score(timed)
    return round(len(timed) / (time.perf_counter() - start), 3)


def time_students(args, every):
    """The student in float32, as it is scored."""
    found = tables.stored_speeds()
    for language in args.languages:
        name = LANGUAGES[language][2][0]
        student = rows_a_second(args.output_dir / language / "student", "float32", every[name])
        teacher = {precision: rows_a_second(None, precision, every[name]) for precision in tables.PRECISIONS}
        found[name] = {"student": student} | teacher
    tables.SPEEDS.write_text(json.dumps(found, indent=2) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output_dir", type=Path, default=Path("runs/distillation"))
    parser.add_argument("--teacher_cache", type=Path, default=tables.FOLDER / "teacher")
    parser.add_argument("--languages", nargs="+", choices=LANGUAGES, default=list(LANGUAGES))
    parser.add_argument("--models", nargs="*", choices=tables.MODELS, default=list(tables.MODELS))
    parser.add_argument("--split", choices=SPLITS, default="test")
    parser.add_argument("--time", action="store_true", help="Then time the students and their teacher.")
    args, flags = parser.parse_known_args()
    if flags and args.split == "test":
        parser.error(f"{flags[0]} needs --split validation; the test rows are for the settings in TRAINING")
    show_progress()
    tables.FOLDER.mkdir(exist_ok=True)
    every = sets(args.data, args.split)
    for language in args.languages:
        for model in args.models:
            picker = open_picker(trained(model, language, args, flags))
            for name in LANGUAGES[language][2]:
                score(model, picker, name, every[name], args.split)
    if args.time:
        time_students(args, every)
    print(tables.accuracies(args.split), tables.beside_teacher(), tables.speeds(), sep="\n\n")


if __name__ == "__main__":
    main()
