"""A MiniLM student of stories alone, against itself untrained, itself trained on the true morals, and its teacher.

python -m benchmarks.distillation DATA --teacher_precision int8

Run it again to resume. Flags that it does not know go to the two distill stages; choose them with --split validation.
"""

import argparse
import gc
import json
import time
from pathlib import Path

import torch
from tabulate import tabulate

from benchmarks.default.sets import SPLITS, lines_of, sets
from hf_storal import Question, Scores
from hf_storal.cli import show_progress
from hf_storal.evaluation.copies import right_places
from hf_storal.evaluation.statistics import accuracy_metrics
from hf_storal.evaluation.story_sentence import with_story_sentence
from hf_storal.inference.file_job import in_batches
from hf_storal.inference.open import open_picker
from hf_storal.inference.pickers.cached import Cached
from hf_storal.inference.pickers.picker import Options, score_each
from hf_storal.models.ranking import pick
from hf_storal.progress import progress_bar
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
}
TIMED_ROWS, ROWS_AT_ONCE = 16, 4


def train_students(language, args, flags):
    student, source, _ = LANGUAGES[language]
    folder, rows = args.output_dir / language, lines_of(args.data / source / "train.jsonl")[: args.stories]
    folder.mkdir(parents=True, exist_ok=True)
    for name, kept in (("stories", [{"story": row["story"]} for row in rows]), ("labelled", rows)):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in kept))
    student, validation = args.student or student, args.data / source / "valid.jsonl"
    shared = TRAINING | {"model_name_or_path": student, "validation_file": validation, "max_eval_samples": 20}
    taught = shared | {"train_file": folder / "stories.jsonl", "teacher_cache": args.output_dir / "teacher"}
    taught |= {"teacher": args.teacher, "teacher_precision": args.teacher_precision, "teacher_drafts": args.drafts}
    stages = {
        "student": ("distill", taught, flags),
        "student-without-sentences": ("distill", taught | {"story_sentences": False}, flags),
        "true-morals": ("choice", shared | {"train_file": folder / "labelled.jsonl"}, []),
    }
    for name, (kind, settings, own_flags) in stages.items():
        given = {key: value for key, value in settings.items() if value is not None}
        run_stage(Stage.parse(kind, given | {"output_dir": folder / name}, own_flags))
        gc.collect()
    return {"untrained": f"{student}:embedding"} | {name: folder / name for name in stages}


def hits(picker, rows, with_sentences, doing):
    """Whether each row is right, as it is and with a sentence of its story. The two share one reading of the story."""
    plain, quoted = [], []
    with progress_bar(doing, len(rows)) as bar:
        for part in in_batches(rows, ROWS_AT_ONCE):
            asked = [(plain, row) for row in part]
            asked += [(quoted, with_story_sentence(row)) for row in part if with_sentences]
            found = iter(score_each(picker, [Question.of(row) for _, row in asked if row]))
            for results, row in asked:
                results.append(is_right(row, next(found)) if row else None)
            bar.update(len(part))
    return plain, quoted


def is_right(row, scores):
    """A row that a model can't answer counts as wrong."""
    candidates = row["candidates"]
    return isinstance(scores, Scores) and pick(candidates, scores.probabilities) in right_places(
        candidates, row["label"]
    )


def accuracy(right):
    found = accuracy_metrics([hit for hit in right if hit is not None])
    return "{accuracy:.1%} ({ci_low:.1%} to {ci_high:.1%}) of {n}".format(**found)


def rows_a_second(picker, rows, path):
    """After one other row, which loads the model. Every model is timed once, on the same rows."""
    known, key = json.loads(path.read_text()) if path.exists() else {}, f"{picker.identity} {torch.get_num_threads()}"
    if key not in known:
        first, *timed = map(Question.of, rows[: TIMED_ROWS + 1])
        picker.score([first])
        start = time.perf_counter()
        picker.score(timed)
        known[key] = len(timed) / (time.perf_counter() - start)
        path.write_text(json.dumps(known))
    return known[key]


def measure(language, students, args):
    names, every, table = LANGUAGES[language][2], sets(args.data, args.split), []
    pickers = {name: open_picker(model) for name, model in students.items()}
    if args.teacher_rows:
        pickers["teacher"] = open_picker(args.teacher, options=Options(precision=args.teacher_precision))
    for model, picker in pickers.items():
        line, kept = {"model": model}, Cached(picker, args.output_dir / "scores", model)
        for name in names:
            rows = every[name][: args.rows][: args.teacher_rows if model == "teacher" else None]
            plain, quoted = hits(kept, rows, name == names[0], f"{model} on {name}")
            for title, right in ((name, plain), (f"{name}, with a sentence", quoted)):
                if any(hit is not None for hit in right):
                    line[title] = accuracy(right)
                if any(hit is not None for hit in right[: args.teacher_rows]):
                    line[f"{title}, on the teacher's rows"] = accuracy(right[: args.teacher_rows])
        timed, path = every[names[0]][: args.rows], args.output_dir / language / f"speeds-{args.split}.json"
        picker.forget_rows()
        table.append(line | {"rows a second": round(rows_a_second(picker, timed, path), 3)})
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output_dir", type=Path, default=Path("runs/distillation"))
    parser.add_argument("--languages", nargs="+", choices=LANGUAGES, default=list(LANGUAGES))
    parser.add_argument("--teacher", help="By default the default model.")
    parser.add_argument("--teacher_precision", choices=["float32", "bfloat16", "int8"])
    parser.add_argument("--drafts", type=int, default=1, help="Of each moral.")
    parser.add_argument("--student", help="In place of each language's MiniLM.")
    parser.add_argument("--stories", type=int, help="To train on. By default all.")
    parser.add_argument("--split", choices=SPLITS, default="test")
    parser.add_argument("--rows", type=int, help="Of each set that is scored. By default all.")
    parser.add_argument("--teacher_rows", type=int, default=100, help="Of those, for the teacher. 0 leaves it out.")
    args, flags = parser.parse_known_args()
    show_progress()
    for language in args.languages:
        table = measure(language, train_students(language, args, flags), args)
        result = {"settings": vars(args), "flags": flags, "threads": torch.get_num_threads(), "models": table}
        (args.output_dir / f"{language}-{args.split}.json").write_text(json.dumps(result, indent=2, default=str))
        titles = list(dict.fromkeys(title for line in table for title in line))
        print(tabulate([[title, *(line.get(title) for line in table)] for title in titles], "firstrow", "github"), "\n")


if __name__ == "__main__":
    main()
