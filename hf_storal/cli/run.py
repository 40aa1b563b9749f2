"""`hf-storal run`"""

import re

from hf_storal.errors import UserError
from hf_storal.evaluation.table import results_table
from hf_storal.parsing import Parser, as_settings
from hf_storal.recipes.planning import check_plan
from hf_storal.recipes.recipe import Overrides, bundled_names, load_recipe
from hf_storal.recipes.runner import run_recipe, try_examples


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


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="hf-storal run",
        epilog="Any stage's flag, such as --push_to_hub or --max_steps 10, follows RECIPE and applies to every stage.",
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

    changes = [split_at("=", text, "STAGE.KEY=VALUE") for text in args.set or []]
    overrides = Overrides(
        everywhere=as_settings(rest),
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
