from hf_storal.evaluation.predictions import holds_written as holds_written
