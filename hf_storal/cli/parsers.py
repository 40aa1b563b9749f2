"""Each command's flags.

Help and usage errors come from here, so importing this must stay quick. A flag whose values are in a table that needs
torch or datasets has no `choices`: its help names the bundled values, and the code that uses it checks it.
"""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from hf_storal.parsing import Parser, truth

MODEL_HELP = (
    "A folder or Hub id, of a choice stage, blend, plain model, peft adapter or export; MODEL:SCORING; overlap; "
    "a server, as http://host:8000/v1 or http://host:8000/v1#NAME; "
    "or default, medium, qwen, small. The default downloads SmolLM3-3B (6.2 GB), and small 0.5 GB."
)
SCORING_HELP = (
    "embedding, likelihood, marker, marker_decoder, pair, nli, options, probe, or one that a program adds. "
    "By default the checkpoint's own."
)
PRECISION_HELP = "auto, float32, bfloat16 or int8."
LENGTH_HELP = "By default the length that the model was trained with."
DATASET_HELP = (
    "storal-zh, storal-en, four-five, atomic-zh-linearized, atomic-en-linearized, story-cloze, epic, chengyu-zh"
)
TOKEN_VARIABLE = "HF_STORAL_TOKEN"


def add_fields(parser: Parser, dataclass: Any) -> None:
    """A flag for each field, spelt as by HfArgumentParser, which would import transformers."""
    for field in fields(dataclass):
        kind: Any = get_args(field.type)[0] if isinstance(field.type, UnionType) else field.type
        options: dict[str, Any] = {"type": kind}
        if kind is bool:
            options = {"type": truth, "nargs": "?", "const": True}
        elif get_origin(kind) is list:
            options = {"type": get_args(kind)[0], "nargs": "+"}
        names = dict.fromkeys([f"--{field.name}", f"--{field.name.replace('_', '-')}"])
        parser.add_argument(*names, default=field.default, **options | dict(field.metadata))


def add_read_options(parser: Parser) -> None:
    from hf_storal.data.files.read_options import ReadOptions

    add_fields(parser, ReadOptions)


def add_scoring_options(parser: Parser) -> None:
    parser.add_argument("--scoring", help=SCORING_HELP)
    parser.add_argument("--prompt", help="The words between story and candidate, for a scoring that takes them.")
    parser.add_argument("--max_seq_length", type=int, help=LENGTH_HELP)


def add_model_options(parser: Parser) -> None:
    add_scoring_options(parser)
    parser.add_argument("--precision", help=f"{PRECISION_HELP} By default auto for a blend, and else float32.")
    parser.add_argument(
        "--exhaustive", action="store_true", help="Run all of a blend's members on every row; score a large bank whole."
    )


def add_model_and_file(parser: Parser) -> None:
    parser.add_argument("model", nargs="?", help=MODEL_HELP)
    parser.add_argument("file", help="A file or folder of stories, or - to read a file from stdin.")
    add_read_options(parser)
    add_model_options(parser)


def add_bank_options(parser: Parser) -> None:
    parser.add_argument("--morals", help="With no candidates: the bank to suggest from, not the bundled one.")
    parser.add_argument("--top_k", type=int, help="How many of the best to list. For a bank, 5 by default.")


def add_job_options(parser: Parser, formats: str = ".jsonl, .csv, .tsv or .xlsx") -> None:
    parser.add_argument("--output", help=f"A {formats} file, instead of stdout. A stopped job resumes.")
    parser.add_argument("--keep", nargs="+", metavar="COLUMN", help="The file's columns to copy into the output.")
    parser.add_argument(
        "--on_error",
        default="stop",
        help="At a bad row: stop; skip, to name it and go on; or keep, to give it a row with its `error` too.",
    )


def add_group_by(parser: Parser) -> None:
    parser.add_argument(
        "--group_by", nargs="+", default=[], metavar="COLUMN", help="Also give the accuracy for each value in these."
    )


def parse_pick(parser: Parser, argv: list[str]) -> Namespace:
    parser.description = "Rank a story's candidates, or the morals of a bank."
    parser.add_argument("story", metavar="STORY", help="The story's text, or - to read it from stdin.")
    parser.add_argument("candidates", metavar="CANDIDATE", nargs="*", default=[], help="With none, a bank's morals.")
    parser.add_argument("--model", help=MODEL_HELP)
    asking = parser.add_mutually_exclusive_group()
    asking.add_argument("--endings", action="store_true", help="The candidates are endings, and not morals.")
    asking.add_argument("--question", default="", help="The candidates answer this question about the story.")
    parser.add_argument("--json", action="store_true", help="Print the pipeline's list.")
    add_bank_options(parser)
    add_model_options(parser)
    return parser.parse_intermixed_args(argv)


def parse_predict(parser: Parser, argv: list[str]) -> Namespace:
    add_model_and_file(parser)
    add_bank_options(parser)
    add_job_options(parser)
    return parser.parse_intermixed_args(argv)


def parse_write(parser: Parser, argv: list[str]) -> Namespace:
    parser.add_argument("model", nargs="?", help="A folder, a Hub id or a server. By default SmolLM3-3B (6.2 GB).")
    parser.add_argument(
        "file", help="Stories; or for mo2st, morals with an optional beginning and outline. - is stdin."
    )
    add_read_options(parser)
    parser.add_argument("--task", help="st2mo or mo2st. By default the one that the model learnt, or else st2mo.")
    parser.add_argument("--seed", type=int, default=0, help="The same seed and row give the same text.")
    parser.add_argument("--num_samples", type=int, help="Drafts for each row: by default 6 morals, or one story.")
    parser.add_argument("--top_k", type=int, help="Also list this many of the best drafts.")
    parser.add_argument("--temperature", type=float, help="0 takes the likeliest tokens. By default 0.7; a story, 1.")
    parser.add_argument("--ranker", help="Any model that `pick` takes. By default small, or the default itself.")
    parser.add_argument("--prompt", help="The words after the source, in place of those that the model learnt.")
    parser.add_argument("--precision", help=f"{PRECISION_HELP} By default float32, but auto for the default.")
    parser.add_argument("--max_seq_length", type=int, help=LENGTH_HELP)
    add_job_options(parser)
    return parser.parse_intermixed_args(argv)


def parse_tag(parser: Parser, argv: list[str]) -> Namespace:
    parser.description = "Give each story a probability for each theme or lesson. Several may apply, or none."
    add_model_and_file(parser)
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument("--tags", nargs="+", metavar="TAG", help="Themes, such as honesty, or lessons as sentences.")
    given.add_argument("--tags_file", metavar="FILE", help="A file with a tag a line, or with a `tag` column.")
    parser.add_argument("--threshold", type=float, default=0.5, help="The score from which a tag applies.")
    add_job_options(parser)
    return parser.parse_intermixed_args(argv)


def parse_quiz(parser: Parser, argv: list[str]) -> Namespace:
    parser.description = "Give each story its moral and three wrong answers. A row that has its options is copied."
    parser.add_argument("model", nargs="?", help="A chat model's folder or Hub id, or a server. By default SmolLM3-3B.")
    parser.add_argument("file", help="Stories, with their morals if you have them; or a quiz to convert. - is stdin.")
    add_read_options(parser)
    parser.add_argument("--seed", type=int, default=0, help="The same seed and file give the same quiz.")
    parser.add_argument("--ranker", help="The model that checks the wrong answers. By default as for `write`.")
    parser.add_argument("--precision", help=f"{PRECISION_HELP} By default float32, but auto for the default.")
    parser.add_argument("--max_seq_length", type=int, help=LENGTH_HELP)
    add_job_options(parser, ".xlsx, .csv, .tsv, .jsonl, .gift (for Moodle) or .html (to print)")
    return parser.parse_intermixed_args(argv)


def parse_evaluate(parser: Parser, argv: list[str]) -> Namespace:
    add_model_and_file(parser)
    parser.add_argument("--output", help="Also write each row's prediction to this file.")
    parser.add_argument(
        "--morals", nargs="?", const="", help="Rank each story's own moral in this bank or, with no file, among FILE's."
    )
    parser.add_argument("--no_controls", action="store_true", help="Skip the no-story and story-sentence controls.")
    add_group_by(parser)
    return parser.parse_intermixed_args(argv)


def parse_run(parser: Parser, argv: list[str]) -> Namespace:
    from hf_storal.recipes.recipe import bundled_names  # slow, as a stage's help is

    parser.epilog = (
        "Any stage's flag, such as --push_to_hub or --max_steps 10, follows RECIPE and applies to every stage."
    )
    parser.add_argument("recipe", help=f"A YAML file, or one of {', '.join(bundled_names())}.")
    parser.add_argument("--output_dir", help="By default runs/RECIPE.")
    parser.add_argument(
        "--dry_run", action="store_true", help="Print the tree and check what it needs, but run nothing."
    )
    parser.add_argument(
        "--only", nargs="+", metavar="STAGE", help="Run these stages and their ancestors. * matches any text."
    )
    parser.add_argument("--seeds", nargs="+", type=int, help="Replace the recipe's seeds.")
    parser.add_argument(
        "--set", action="append", metavar="STAGE.KEY=VALUE", help="Change one setting. STAGE may hold *."
    )
    parser.add_argument("--data_dir", action="append", metavar="DATASET=DIR", help="Where a data set's files are.")
    parser.add_argument("--shard", metavar="I/N", help="Run one of N shares. The workers see one output_dir.")
    parser.add_argument("--namespace", help="The user or organisation to push to. By default, the token's user.")
    args, rest = parser.parse_known_args(argv)
    return Namespace(**vars(args), stage_flags=rest)


def parse_compare(parser: Parser, argv: list[str]) -> Namespace:
    parser.description = (
        "Print A's accuracy minus B's on the same rows, its 95% interval and McNemar's exact p-value. "
        "For two writers, the same of each score, with a permutation test."
    )
    parser.add_argument("a", metavar="PREDICTIONS_A", help="a labelled file from `predict`, or a stage's folder")
    parser.add_argument("b", metavar="PREDICTIONS_B", help="another model's, on the same rows in any order")
    return parser.parse_args(argv)


def parse_report(parser: Parser, argv: list[str]) -> Namespace:
    parser.description = "Write report.md, report.html, and CSV and LaTeX tables."
    parser.add_argument("run_dir", metavar="RUN_DIR", help="a run's folder, finished or not, or a single stage's")
    add_group_by(parser)
    return parser.parse_args(argv)


def parse_leaderboard(parser: Parser, argv: list[str]) -> Namespace:
    parser.description = "Rank results on the same rows, as Markdown tables."
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="a stage folder, a run folder or a Hub model id")
    parser.add_argument("--hub_token", help="for private models; by default HF_TOKEN or the saved login")
    return parser.parse_args(argv)


def parse_data_build(parser: Parser, argv: list[str]) -> Namespace:
    from hf_storal.data.arguments import SourceArguments

    parser.description = "Write a Parquet folder with a card."
    parser.add_argument("name", metavar="NAME", help=DATASET_HELP)
    add_fields(parser, SourceArguments)
    parser.add_argument("--output_dir", help="The folder to write; ./NAME if left out.")
    parser.add_argument("--push_to_hub", action="store_true", help="Upload the folder, privately unless --public.")
    parser.add_argument("--hub_dataset_id", help="The repository; NAME under your account if left out.")
    parser.add_argument("--hub_token", help="A token to download and push with, instead of the saved one.")
    parser.add_argument("--public", action="store_true", help="Make the repository public. Check the terms first.")
    return parser.parse_args(argv)


def parse_data_check(parser: Parser, argv: list[str]) -> Namespace:
    parser.description = "Compare two files; print one JSON object."
    parser.add_argument("train_file", metavar="TRAIN_FILE")
    parser.add_argument("test_file", metavar="TEST_FILE")
    add_read_options(parser)
    return parser.parse_args(argv)


def parse_export(parser: Parser, argv: list[str]) -> Namespace:
    parser.description = "Write a folder with model.onnx, which runs without torch."
    parser.add_argument("model", metavar="MODEL", help="A folder or Hub id, of a choice stage, plain model or adapter.")
    parser.add_argument("--output_dir", metavar="DIR", required=True, help="A new or empty folder.")
    parser.add_argument("--precision", default="float32", help="float32 or int8.")
    add_scoring_options(parser)
    return parser.parse_args(argv)


def parse_push(parser: Parser, argv: list[str]) -> Namespace:
    parser.description = "Upload to the Hub, and print each repository's id."
    parser.add_argument("folder", type=Path, metavar="DIR", help="a stage, a run or a built data set")
    parser.add_argument(
        "--hub_model_id", "--hub_dataset_id", help="[NAMESPACE/]NAME for a stage or a data set; by default its own name"
    )
    parser.add_argument("--namespace", help="the organization that takes a run's stages; by default your account")
    visibility = parser.add_mutually_exclusive_group()
    visibility.add_argument("--hub_private_repo", action="store_true", help="the default; refuse a public repository")
    visibility.add_argument(
        "--public", action="store_true", help="make a new repository public, or push to a public one"
    )
    parser.add_argument("--hub_token", help="by default HF_TOKEN or the saved login")
    parser.add_argument("--push_index", action="store_true", help="also a retrieval index, which holds training text")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace another folder's push, or edits on the Hub that can't be kept"
    )
    return parser.parse_args(argv)


def parse_app(parser: Parser, argv: list[str]) -> Namespace:
    parser.description = "Serve a page and JSON routes that write or choose a moral, tag a story and make a quiz."
    parser.add_argument("model", metavar="MODEL", nargs="?", help=MODEL_HELP)
    add_model_options(parser)
    parser.add_argument("--morals", metavar="FILE", help="the bank to suggest from, in place of the bundled one")
    parser.add_argument("--writer", metavar="MODEL", help="the model that writes morals and quizzes")
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help=f"the address to listen on; beyond loopback, clients need the token in {TOKEN_VARIABLE}, or a printed one",
    )
    parser.add_argument("--port", type=int, help="by default, the first free one from 7860")
    return parser.parse_args(argv)
