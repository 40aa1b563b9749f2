"""What a family is: a kind of backbone, and all that the rest of the code needs to know of it."""

import re
from typing import Any, ClassVar

from torch import nn
from transformers import AutoConfig, PreTrainedConfig

from .errors import ModelError
from .layouts import Layouts
from .scorer import SCORERS, Scorer, scorer_named

# A scorer joins the table when its file is imported, and travels with a checkpoint because it is imported here.
# isort: off
from .scorer_embedding import Embedding  # noqa: F401
from .scorer_likelihood import Likelihood  # noqa: F401
from .scorer_marker import Marker  # noqa: F401
from .scorer_pair import Pair  # noqa: F401
from .scorer_options import Options  # noqa: F401

# isort: on

FAMILIES: dict[str, "Family"] = {}


class Family:
    """A subclass that has a `name` joins `FAMILIES`.

    Attributes:
        name: What its models' `family` says.
        title: What messages and docs call it.
        primitives: What its models can compute. These decide which scorers serve it.
        layouts: Its subclass of `Layouts`.
        choice_class: Its model with `ChoiceHeads`.
        transfer_class: Its model with `ClassificationHead`.
        language_model_class: The stock class that continual pre-training trains.
        objectives: The names of its pre-training objectives, the default first.
        usual_scoring: What a choice stage trains unless it is told otherwise.
        suits_fp16: Whether it can compute in float16.
        reads_sentencepiece: Whether a `spiece.model` may be read directly, with sentinels added.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    primitives: ClassVar[set[str]]
    layouts: ClassVar[type[Layouts]]
    choice_class: ClassVar[Any]
    transfer_class: ClassVar[Any]
    language_model_class: ClassVar[Any]
    objectives: ClassVar[tuple[str, ...]]
    usual_scoring: ClassVar[str] = "marker"
    suits_fp16: ClassVar[bool] = True
    reads_sentencepiece: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            FAMILIES[cls.name] = cls()

    def claims(self, config: PreTrainedConfig) -> bool:
        """Whether a plain checkpoint is of this family. No two families claim the same one."""
        raise NotImplementedError

    def backbone_type(self, model_type: str) -> str:
        return self.name

    def settle(self, settings: dict[str, Any], tokenizer: Any, stated: dict[str, Any]) -> dict[str, Any]:
        """The configuration's values, once they agree with the tokenizer and with what the user `stated`."""
        return settings

    def stock_config(self, model_type: str, settings: dict[str, Any]) -> PreTrainedConfig:
        return AutoConfig.for_model(model_type, **settings)

    def position_limit(self, config: PreTrainedConfig) -> int | None:
        limit = getattr(config.get_text_config(), "max_position_embeddings", None)
        return limit if limit and limit > 0 else None

    def fit_embeddings(self, model: Any, tokens: int) -> None:
        if (missing := tokens - len(model.get_input_embeddings().weight)) > 0:
            raise ModelError(f"its tokenizer has {missing} more tokens than the model")

    def lora_targets(self, model: nn.Module) -> list[str]:
        """Every projection inside a numbered layer. GPT-2's are of a class of its own, Conv1D."""
        return [
            name
            for name, module in model.named_modules()
            if re.search(r"\.\d+\.", name) and (isinstance(module, nn.Linear) or type(module).__name__ == "Conv1D")
        ]

    def scorings(self) -> tuple[str, ...]:
        return tuple(name for name, scorer in SCORERS.items() if scorer.needs <= self.primitives)

    def scorer(self, scoring: str) -> Scorer:
        if scorer_named(scoring).name not in self.scorings():
            raise ModelError(f"scoring {scoring!r} does not suit this model; choose from {', '.join(self.scorings())}")
        return SCORERS[scoring]


def family_of(backbone_type: str) -> Family:
    """Encoders go by their own `model_type`."""
    return FAMILIES.get(backbone_type) or FAMILIES["encoder"]
