"""Loading that leaves no weight random unnoticed, and saving that brings the code along."""

import re
from pathlib import Path
from typing import Any, ClassVar

from transformers import logging

from .errors import ModelError
from .pipeline_moral_choice import MoralChoicePipeline

SIBLING_IMPORT = re.compile(r"^from \.(\w+) import", re.MULTILINE)


def load_quietly(load: Any, *args: Any, **kwargs: Any) -> tuple[Any, dict[str, Any], list[str]]:
    """The model, transformers' loading report, and the names of the weights that were not loaded."""
    verbosity = logging.get_verbosity()
    # Its own report lists new heads and unused ones as if they were faults.
    logging.set_verbosity(max(verbosity, logging.ERROR))
    try:
        model, report = load(*args, **{**kwargs, "output_loading_info": True, "ignore_mismatched_sizes": True})
    finally:
        logging.set_verbosity(verbosity)
    return model, report, sorted([*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])])


def refuse_unloaded(name: Any, weights: list[str]) -> None:
    if weights:
        cause = f"{len(weights)} weights are missing or have the wrong shape, such as {', '.join(weights[:3])}"
        raise ModelError(cause, file=name and str(name))


def refuse_headless(name: Any, config: Any, needs: set[str], scoring: str) -> None:
    if "log_likelihoods" in needs and not getattr(config, "has_lm_head", True):
        raise ModelError(f"{scoring!r} needs a pre-trained language-model head", file=name and str(name))


def module_of(code: type) -> str:
    return code.__module__.rpartition(".")[2]


def copy_code(module: str, folder: Path, copied: set[str]) -> None:
    if module not in copied:
        copied.add(module)
        source = Path(__file__).with_name(f"{module}.py").read_bytes()
        (folder / f"{module}.py").write_bytes(source)
        for sibling in SIBLING_IMPORT.findall(source.decode()):
            copy_code(sibling, folder, copied)


def keys_under(model: Any, modules: list[Any]) -> tuple[str, ...]:
    return tuple(f"{name}." for name, module in model.named_modules() if module in modules)


class CheckpointMixin:
    auto_classes: ClassVar[tuple[str, ...]]
    config: Any

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: Any, *args: Any, new_head: bool = False, **kwargs: Any
    ) -> Any:
        """Load this class's checkpoint, another stage's or a plain one. `new_head` discards a stored head."""
        load = super().from_pretrained  # type: ignore[misc]
        model, report, unloaded = load_quietly(load, pretrained_model_name_or_path, *args, **kwargs)
        is_own = cls.__name__ in (model.config.architectures or ()) and "scoring" not in kwargs
        is_borrowed = hasattr(model, "scorer") and model.scorer.borrows_head
        may_be_new = keys_under(model, model.head_modules()) if new_head or not (is_own or is_borrowed) else ()
        if hasattr(model.config, "has_lm_head") and not is_own:
            lm_head = keys_under(model, model.lm_head_modules())
            for key in (key for key in unloaded if key.startswith(lm_head)):
                model.config.has_lm_head = False
                if key.endswith("bias"):  # a bare one would hold whatever was in its memory
                    model.get_parameter(key).data.zero_()
            may_be_new += lm_head
        refuse_unloaded(pretrained_model_name_or_path, [key for key in unloaded if not key.startswith(may_be_new)])
        refuse_headless(pretrained_model_name_or_path, model.config, model.needs, getattr(model.config, "scoring", ""))
        if new_head:
            model.reset_head()
        return (model, report) if kwargs.get("output_loading_info") else model

    def save_pretrained(self, save_directory: Any, is_main_process: bool = True, **kwargs: Any) -> None:
        # All through the family's own file, so that no other family's has to travel.
        ours = next(base for base in type(self).__mro__ if base.__module__.rpartition(".")[0] == __package__)
        module = module_of(ours)
        self.config.auto_map = {
            "AutoConfig": f"{module}.{type(self.config).__name__}",
            **dict.fromkeys(self.auto_classes, f"{module}.{ours.__name__}"),
        }
        if hasattr(self, "scorer"):
            self.config.auto_map["AutoProcessor"] = f"{module}.MoralChoiceProcessor"
            pipeline = f"{module_of(MoralChoicePipeline)}.{MoralChoicePipeline.__name__}"
            self.config.custom_pipelines = {"moral-choice": {"impl": pipeline, "pt": ["AutoModelForMultipleChoice"]}}
        # The original format would bring back old names, such as BERT's `gamma` and `beta`.
        kwargs.setdefault("save_original_format", False)
        super().save_pretrained(save_directory, is_main_process=is_main_process, **kwargs)  # type: ignore[misc]
        if is_main_process:
            copy_code(module, Path(save_directory), set())
