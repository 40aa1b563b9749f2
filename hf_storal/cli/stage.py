"""What `continual`, `transfer` and `choice` share."""

import json

from hf_storal.parsing import read_yaml
from hf_storal.stages.options import Stage
from hf_storal.stages.running import run_stage


def run_command(kind: str, argv: list[str]) -> None:
    has_file = bool(argv) and not argv[0].startswith("-")
    stage = Stage.parse(kind, read_yaml(argv[0]), argv[1:]) if has_file else Stage.parse(kind, {}, argv)
    record = run_stage(stage)
    if stage.config.process_index == 0:
        print(json.dumps(record.results, sort_keys=True))
