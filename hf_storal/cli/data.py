"""`hf-storal data build` and `hf-storal data check`."""

import json
from argparse import Namespace

from hf_storal.cli.input_files import given_fields, reading_pipes
from hf_storal.data.arguments import SourceArguments
from hf_storal.data.builders.building import build_dataset, describe_counts
from hf_storal.data.files.check import check_files
from hf_storal.errors import UserError
from hf_storal.hub.datasets import check_dataset_destination, push_dataset


def build(args: Namespace) -> None:
    source = SourceArguments(**given_fields(args, SourceArguments))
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


def check(args: Namespace) -> None:
    with reading_pipes(args, "train_file", "test_file"):
        found = check_files(args.train_file, args.test_file, **given_fields(args))
    print(json.dumps(found, ensure_ascii=False, indent=2))
