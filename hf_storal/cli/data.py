"""`hf-storal data build` and `hf-storal data check`."""

import json
from argparse import Namespace
from dataclasses import fields
from typing import Any

from hf_storal.cli.piped import reading_pipes
from hf_storal.data.arguments import SourceArguments
from hf_storal.data.builders.building import BUILDERS, build_dataset
from hf_storal.data.builders.card import describe_counts
from hf_storal.data.files.check import check_files
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.errors import UserError
from hf_storal.hub.datasets import check_dataset_destination, push_dataset
from hf_storal.parsing import Parser


def main(argv: list[str]) -> None:
    {"build": build, "check": check}[argv[0]](argv[1:])


def build(argv: list[str]) -> None:
    parser = Parser(SourceArguments, prog="hf-storal data build", description="Write a Parquet folder with a card.")
    parser.add_argument("name", metavar="NAME", choices=BUILDERS, help=", ".join(BUILDERS))
    parser.add_argument("--output_dir", help="The folder to write; ./NAME if left out.")
    parser.add_argument("--push_to_hub", action="store_true", help="Upload the folder, privately unless --public.")
    parser.add_argument("--hub_dataset_id", help="The repository; NAME under your account if left out.")
    parser.add_argument("--hub_token", help="A token to download and push with, instead of the saved one.")
    parser.add_argument("--public", action="store_true", help="Make the repository public. Check the terms first.")
    args = parser.parse_args(argv)
    source = _filled(SourceArguments, args)
    if not args.push_to_hub and (args.hub_dataset_id or args.public):
        raise UserError("--hub_dataset_id and --public need --push_to_hub")
    folder, hub_options = args.output_dir or args.name, {"private": not args.public, "token": args.hub_token}
    if args.push_to_hub:
        check_dataset_destination(folder, args.name, args.hub_dataset_id, **hub_options)
    built = build_dataset(args.name, source, folder, token=args.hub_token)
    for config in built.configs.values():
        left_out = f"; left out: {describe_counts(config.dropped)}" if config.dropped else ""
        print(f"{config.provenance.describe()}: {describe_counts(config.rows)}{left_out}")
    print(f"Wrote {folder}")
    if args.push_to_hub:
        repo_id = push_dataset(folder, args.hub_dataset_id, **hub_options)
        print(f"Pushed {repo_id}")


def check(argv: list[str]) -> None:
    parser = Parser(ReadOptions, prog="hf-storal data check", description="Compare two files; print one JSON object.")
    parser.add_argument("train_file", metavar="TRAIN_FILE")
    parser.add_argument("test_file", metavar="TEST_FILE")
    args = parser.parse_args(argv)
    options = _filled(ReadOptions, args)
    with reading_pipes(args, options, "train_file", "test_file"):
        found = check_files(args.train_file, args.test_file, **options.read_options())
    print(json.dumps(found, ensure_ascii=False, indent=2))


def _filled(dataclass: Any, args: Namespace) -> Any:
    return dataclass(**{field.name: getattr(args, field.name) for field in fields(dataclass)})
