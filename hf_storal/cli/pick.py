"""`hf-storal pick`"""

import io
import json
import os
import sys

from hf_storal.cli.piped import reading_pipes
from hf_storal.cli.scoring import MODEL_HELP, SUGGESTIONS, add_bank_options, add_model_options, bank_for, open_pipeline
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.errors import UserError
from hf_storal.hub.markdown import one_line
from hf_storal.parsing import Parser


def main(argv: list[str]) -> None:
    parser = Parser(prog="hf-storal pick", description="Rank a story's candidates, or the morals of a bank.")
    parser.add_argument("story", metavar="STORY", help="The story's text, or - to read it from stdin.")
    parser.add_argument("candidates", metavar="CANDIDATE", nargs="*", default=[], help="With none, a bank's morals.")
    parser.add_argument("--model", help=MODEL_HELP)
    parser.add_argument("--json", action="store_true", help="Print the pipeline's list.")
    add_bank_options(parser, top_k=None)
    add_model_options(parser)
    args = parser.parse_intermixed_args(argv)
    if os.path.isfile(args.story):  # noqa: PTH113 - Path would raise for a story too long to be a name
        raise UserError(f"{args.story} is a file; give the story's text, or - to read it from stdin, or use predict")
    if args.story == args.morals == "-":
        raise UserError("only one of the story and --morals can be read from stdin")
    story = read_stdin() if args.story == "-" else args.story
    if args.candidates and args.morals:
        raise UserError("candidates were given, so --morals would not be used")
    if args.candidates:
        ranking = open_pipeline(args)({"story": story, "candidates": args.candidates}, top_k=args.top_k)
    else:
        with reading_pipes(args, ReadOptions(), "morals"):
            bank = bank_for(args)(story)
        ranking = open_pipeline(args).suggest(story, bank, args.top_k or SUGGESTIONS)
    if args.json:
        print(json.dumps(ranking, ensure_ascii=False))
        return
    print(*(f"{item['score']:6.1%}  {one_line(item['candidate'])}" for item in ranking), sep="\n")
    if ranking[0].get("unsure"):
        print("unsure: another may be right, or none of these")
    if ranking[0]["cut"]:
        print("cut: the story is long, and the model read only part of it")


def read_stdin() -> str:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="strict")  # whatever the locale
    try:
        return sys.stdin.read()
    except UnicodeDecodeError:
        raise UserError("stdin is not UTF-8; convert it, or give the file to `hf-storal predict`") from None
