"""`hf-storal export` and `hf-storal push`, which make finished work usable elsewhere."""

import json
from argparse import Namespace

from hf_storal.data.builders.folder import PROVENANCE_FILE, is_built
from hf_storal.errors import UserError
from hf_storal.hub.datasets import push_dataset
from hf_storal.hub.pushing import push_run, push_stage
from hf_storal.inference.export.exporting import export_onnx
from hf_storal.store.records import RUN_FILE, STAGE_FILE


def export(args: Namespace) -> None:
    difference = export_onnx(**vars(args))
    print(json.dumps({"output_dir": args.output_dir, "largest_logit_difference": difference}, ensure_ascii=False))


def push(args: Namespace) -> None:
    folder, private = args.folder, False if args.public else args.hub_private_repo or None
    options = {"token": args.hub_token, "overwrite": args.overwrite}

    if (folder / RUN_FILE).is_file():
        if args.hub_model_id:
            raise UserError("a run gets one repository for each stage, so it takes --namespace, not --hub_model_id")
        for repo_id in push_run(folder, args.namespace, private=private, push_index=args.push_index, **options):
            print(repo_id, flush=True)
    elif not is_built(folder) and not (folder / STAGE_FILE).is_file():
        raise UserError(f"{folder}: not a finished folder, with a {STAGE_FILE}, {RUN_FILE} or {PROVENANCE_FILE}")
    elif args.namespace:
        raise UserError("--namespace is for a run; use --hub_model_id NAMESPACE/NAME")
    elif is_built(folder):
        print(push_dataset(folder, args.hub_model_id, private=not args.public, **options))
    else:
        print(push_stage(folder, args.hub_model_id, private=private, push_index=args.push_index, **options))
