"""Loading that leaves no weight random unnoticed, and saving that brings the code along."""

from typing import Any, ClassVar

from transformers.dynamic_module_utils import custom_object_save
from transformers.utils import logging

from .errors import ModelError
from .pipeline_moral_choice import MoralChoicePipeline
from .processing_moral_choice import MoralChoiceProcessor

HEADS = ("choice_head.", "classifier.")
POOLERS = ("bert.pooler.", "roberta.pooler.")
ENCODER_LM_HEADS = ("cls.", "lm_head.")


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


def refuse_unloaded(name: object, weights: list[str]) -> None:
    if weights:
        raise ModelError(
            f"{name}: {len(weights)} weights are missing or have the wrong shape, such as {', '.join(weights[:3])}"
        )


def reference(code: type) -> str:
    return f"{code.__module__.rpartition('.')[2]}.{code.__name__}"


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
        scoring = getattr(model.config, "scoring", None)
        may_be_new: tuple[str, ...] = HEADS + POOLERS if new_head or not (is_own or scoring == "nli") else ()
        if hasattr(model.config, "has_lm_head") and not is_own:
            model.config.has_lm_head &= not any(key.startswith(ENCODER_LM_HEADS) for key in unloaded)
            may_be_new += ENCODER_LM_HEADS
        refuse_unloaded(pretrained_model_name_or_path, [key for key in unloaded if not key.startswith(may_be_new)])
        if scoring == "likelihood" and not getattr(model.config, "has_lm_head", True):
            raise ModelError(f"{pretrained_model_name_or_path}: 'likelihood' needs a pre-trained language-model head")
        if new_head:
            model.reset_head()
        return (model, report) if kwargs.get("output_loading_info") else model

    def save_pretrained(self, save_directory: Any, is_main_process: bool = True, **kwargs: Any) -> None:
        self.config.auto_map = {
            "AutoConfig": reference(type(self.config)),
            **dict.fromkeys(self.auto_classes, reference(type(self))),
        }
        if hasattr(self.config, "scoring"):
            self.config.auto_map["AutoProcessor"] = reference(MoralChoiceProcessor)
            self.config.custom_pipelines = {
                "moral-choice": {"impl": reference(MoralChoicePipeline), "pt": ["AutoModelForMultipleChoice"]}
            }
        # The original format would bring back old names, such as BERT's `gamma` and `beta`.
        kwargs.setdefault("save_original_format", False)
        super().save_pretrained(save_directory, is_main_process=is_main_process, **kwargs)  # type: ignore[misc]
        if is_main_process:
            custom_object_save(self, save_directory)
