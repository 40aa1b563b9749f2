"""What `predict` and `evaluate` share."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import fields
from typing import Any

from hf_storal.cli.piped import reading_pipes
from hf_storal.data.bundled import bundled_morals
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.reading import read_morals
from hf_storal.data.files.writers import checked_output
from hf_storal.errors import UserError
from hf_storal.evaluation.predicting import SUGGESTIONS
from hf_storal.inference.blend_pipeline import language_of
from hf_storal.inference.engine.precision import PRECISIONS
from hf_storal.inference.open import load_pipeline, preset_names
from hf_storal.models import SCORERS, MoralChoicePipeline
from hf_storal.models.pipeline_moral_choice import Scored
from hf_storal.parsing import Parser
from hf_storal.store.output_file import OutputFile
from hf_storal.training.progress import progress_bar

MODEL_HELP = (
    f"A folder or Hub id, of a choice stage, blend, plain model or peft adapter; or {', '.join(preset_names())}. "
    "By default, the blend for each story's language."
)


def scoring_parser(command: str, output_help: str) -> Parser:
    parser = Parser([ReadOptions], prog=f"hf-storal {command}")
    parser.add_argument("model", nargs="?", help=MODEL_HELP)
    parser.add_argument("file", help="A file of stories, or - to read it from stdin.")
    parser.add_argument("--output", help=output_help)
    add_model_options(parser)
    return parser


def add_model_options(parser: Parser) -> None:
    parser.add_argument("--scoring", choices=SCORERS, help="By default the checkpoint's own.")
    parser.add_argument("--prompt", help="The words between story and candidate, for a scoring that takes them.")
    parser.add_argument("--precision", choices=PRECISIONS, help="By default auto for a blend, and else float32.")
    parser.add_argument(
        "--exhaustive", action="store_true", help="Run all of a blend's members on every row; score a large bank whole."
    )
    parser.add_argument("--max_seq_length", type=int, help="By default the length that the model was trained with.")


def add_bank_options(parser: Parser, top_k: int | None = SUGGESTIONS) -> None:
    parser.add_argument("--morals", help="With no candidates: the bank to suggest from, not the bundled one.")
    parser.add_argument(
        "--top_k", type=int, default=top_k, help="How many of the best to list. The default is for a bank."
    )


def own_bank(args: Namespace) -> list[str] | None:
    if args.top_k is not None and args.top_k < 1:
        raise UserError(f"--top_k must be at least 1, not {args.top_k}")
    return read_morals(args.morals, encoding=getattr(args, "encoding", None)) if args.morals else None


def bank_for(args: Namespace) -> Callable[[str], list[str]]:
    """A function from a story to the user's bank, or to the bundled one in its language."""
    own = own_bank(args)
    return lambda story: own or bundled_morals(language_of(story))


def read_options(args: Namespace) -> dict[str, Any]:
    return {option.name: getattr(args, option.name) for option in fields(ReadOptions)}


def open_pipeline(args: Namespace, device: str | None = None) -> MoralChoicePipeline:
    return load_pipeline(
        args.model,
        args.scoring,
        max_seq_length=args.max_seq_length,
        prompt=args.prompt,
        precision=args.precision,
        device=device,
        exhaustive=args.exhaustive,
    )


def check_output(args: Namespace) -> OutputFile | None:
    return checked_output(args.output, filter(None, [args.file, args.morals]))


def reading_inputs(args: Namespace) -> AbstractContextManager[None]:
    return reading_pipes(args, ReadOptions(**read_options(args)), *vars(args).keys() & {"file", "morals"})


def scored(pipeline: MoralChoicePipeline, stories: list[str], candidates: list[Any], source: str) -> Scored:
    with progress_bar("scoring", len(stories)) as bar:
        return pipeline.score(stories, candidates, source, bar.update)
