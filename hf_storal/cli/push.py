"""`hf-storal push`: upload a finished stage, run or data set."""

from pathlib import Path

from hf_storal.data.builders.folder import PROVENANCE_FILE, is_built
from hf_storal.errors import UserError
from hf_storal.hub.datasets import push_dataset
from hf_storal.hub.pushing import push_run, push_stage
from hf_storal.parsing import Parser
from hf_storal.store.records import RUN_FILE, STAGE_FILE


def main(argv: list[str]) -> None:
    parser = Parser(prog="hf-storal push", description="Upload to the Hub, and print each repository's id.")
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
    args = parser.parse_args(argv)
    folder, private = args.folder, False if args.public else args.hub_private_repo or None
    options = {"token": args.hub_token, "overwrite": args.overwrite}

    if (folder / RUN_FILE).is_file():
        if args.hub_model_id:
            parser.error("a run gets one repository for each stage, so it takes --namespace, not --hub_model_id")
        for repo_id in push_run(folder, args.namespace, private=private, push_index=args.push_index, **options):
            print(repo_id, flush=True)
    elif not is_built(folder) and not (folder / STAGE_FILE).is_file():
        raise UserError(f"{folder}: not a finished folder, with a {STAGE_FILE}, {RUN_FILE} or {PROVENANCE_FILE}")
    elif args.namespace:
        parser.error("--namespace is for a run; use --hub_model_id NAMESPACE/NAME")
    elif is_built(folder):
        print(push_dataset(folder, args.hub_model_id, private=not args.public, **options))
    else:
        print(push_stage(folder, args.hub_model_id, private=private, push_index=args.push_index, **options))
