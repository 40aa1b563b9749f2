"""`hf-storal pick`"""

import io
import json
import os
import sys
from argparse import Namespace
from typing import Any

from hf_storal.cli.opening import check_top_k, open_pipeline, own_bank
from hf_storal.data.bundled import bundled_morals
from hf_storal.errors import UserError
from hf_storal.inference.pipeline import SUGGESTIONS
from hf_storal.models.texts import ENDING, language_of
from hf_storal.text.words import one_line


def pick(args: Namespace) -> None:
    if os.path.isfile(args.story):  # noqa: PTH113 - Path would raise for a story too long to be a name
        raise UserError(f"{args.story} is a file; give the story's text, or - to read it from stdin, or use predict")
    if args.story == args.morals == "-":
        raise UserError("only one of the story and --morals can be read from stdin")
    story = read_stdin() if args.story == "-" else args.story
    if args.candidates and args.morals:
        raise UserError("candidates were given, so --morals would not be used")
    question = ENDING if args.endings else args.question
    if args.candidates:
        row = {"story": story, "candidates": args.candidates, "question": question}
        ranking = open_pipeline(args)(row, top_k=args.top_k)
    elif question:
        raise UserError("--endings and --question need candidates, since a bank holds only morals")
    else:
        check_top_k(args)
        ranking = suggest(args, story, args.top_k or SUGGESTIONS)
    if args.json:
        print(json.dumps(ranking, ensure_ascii=False))
        return
    if ranking[0]["score"] is None:
        print(one_line(ranking[0]["candidate"]), "no confidence: the model gave only its pick", sep="\n")
    else:
        print(*(f"{item['score']:6.1%}  {one_line(item['candidate'])}" for item in ranking), sep="\n")
    if ranking[0].get("unsure"):
        print("unsure: another may be right, or none of these")
    if ranking[0]["cut"]:
        print("cut: the story is long, and the model read only part of it")


def suggest(args: Namespace, story: str, top_k: int) -> Any:
    if not args.morals:
        return open_pipeline(args).suggest(story, bundled_morals(language_of(story)), top_k)
    from hf_storal.cli.input_files import reading_pipes  # the file readers are slow to import

    with reading_pipes(args, "morals"):
        bank = own_bank(args) or []
    return open_pipeline(args).suggest(story, bank, top_k)


def read_stdin() -> str:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="strict")  # whatever the locale
    try:
        return sys.stdin.read()
    except UnicodeDecodeError:
        raise UserError("stdin is not UTF-8; convert it, or give the file to `hf-storal predict`") from None
