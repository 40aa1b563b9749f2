"""The command of each stage kind."""

import json

from hf_storal.parsing import settings_and_flags
from hf_storal.stages.options import Stage
from hf_storal.stages.running import run_stage


def run_command(kind: str, argv: list[str]) -> None:
    stage = Stage.parse(kind, *settings_and_flags(argv))
    record = run_stage(stage)
    if stage.config.process_index == 0:
        print(json.dumps(record.results, sort_keys=True))
