"""The command of each stage kind, and `hf-storal run`."""

import json
import re
from argparse import Namespace
from typing import Any

from hf_storal.errors import UserError
from hf_storal.evaluation.report import results_table
from hf_storal.parsing import read_yaml
from hf_storal.recipes.planning import check_plan
from hf_storal.recipes.recipe import Overrides, load_recipe
from hf_storal.recipes.runner import run_recipe, try_examples
from hf_storal.stages.options import Stage
from hf_storal.stages.running import run_stage


def stage(args: Namespace) -> None:
    """Its words may start with a YAML file."""
    has_file = args.argv and not args.argv[0].startswith("-")
    settings, flags = (read_yaml(args.argv[0]), args.argv[1:]) if has_file else ({}, args.argv)
    parsed = Stage.parse(args.kind, settings, flags)
    record = run_stage(parsed)
    if parsed.config.process_index == 0:
        print(json.dumps(record.results, sort_keys=True))


def as_settings(words: list[str]) -> dict[str, Any]:
    """`--name value ...` as settings. Each stage's own parser checks them."""
    values: dict[str, list[str]] = {}
    for word in words:
        if word.startswith("--"):
            name, *value = word[2:].split("=", 1)
            current = values[name.replace("-", "_")] = value
        elif values:
            current.append(word)
        else:
            raise UserError(f"unexpected argument {word!r}")
    return {name: given or True for name, given in values.items()}


def split_at(separator: str, text: str, form: str) -> tuple[str, str]:
    before, found, after = text.partition(separator)
    if not (before and found):
        raise UserError(f"{text!r} is not of the form {form}")
    return before, after


def read_shard(text: str) -> tuple[int, int]:
    """Arrays count from 0 or from 1, so N is the same share as 0."""
    found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
    if not found or not int(found[2]) or int(found[1]) > int(found[2]):
        raise UserError(f"--shard is I/N: this worker's number, from 0 or 1, and the count of workers; not {text!r}")
    return int(found[1]) % int(found[2]), int(found[2])


def run(args: Namespace) -> None:
    changes = [split_at("=", text, "STAGE.KEY=VALUE") for text in args.set or []]
    overrides = Overrides(
        everywhere=as_settings(args.stage_flags),
        by_stage=[(*split_at(".", target, "STAGE.KEY"), value) for target, value in changes],
        data_dirs=dict(split_at("=", text, "DATASET=DIR") for text in args.data_dir or []),
        seeds=args.seeds,
    )
    recipe = load_recipe(args.recipe, args.output_dir, overrides)
    shard = None if args.shard is None else read_shard(args.shard)
    if args.dry_run:
        steps = recipe.select(args.only)
        plan, error = check_plan(recipe, recipe.share(steps, *shard) if shard else steps)
        print(plan, flush=True)
        if error:
            raise error
        return
    run_recipe(recipe, args.only, args.namespace, shard)
    if recipe.steps[0].stage.config.process_index == 0:
        print(results_table(recipe.folder), *try_examples(recipe), sep="\n\n")
