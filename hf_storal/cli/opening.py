"""Open the model and the bank that the flags name."""

from argparse import Namespace

from hf_storal.errors import UserError
from hf_storal.inference.open import load_pipeline
from hf_storal.inference.pipeline import ChoicePipeline


def open_pipeline(args: Namespace, device: str | None = None) -> ChoicePipeline:
    return load_pipeline(
        args.model,
        args.scoring,
        max_seq_length=args.max_seq_length,
        prompt=args.prompt,
        precision=args.precision,
        device=device,
        exhaustive=args.exhaustive,
    )


def own_bank(args: Namespace) -> list[str] | None:
    if not args.morals:
        return None
    from hf_storal.data.files.reading import read_morals  # imports datasets, which `pick` otherwise does without

    return read_morals(args.morals, encoding=getattr(args, "encoding", None))


def check_top_k(args: Namespace) -> None:
    if args.top_k is not None and args.top_k < 1:
        raise UserError(f"--top_k must be at least 1, not {args.top_k}")
