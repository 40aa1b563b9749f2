"""What the page offers, in its order. A job is a file here and an entry in `JOBS`."""

from hf_storal.serving.jobs.choose import Choose
from hf_storal.serving.jobs.job import Job
from hf_storal.serving.jobs.quiz import Quiz
from hf_storal.serving.jobs.tag import Tag
from hf_storal.serving.jobs.write import Write

JOBS: dict[str, type[Job]] = {"write": Write, "choose": Choose, "tag": Tag, "quiz": Quiz}
