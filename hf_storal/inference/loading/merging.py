"""Merging peft's adapters so that the model computes what it did with them, also where its weights are tied.

An adapter on a tied head or embedding changes that layer alone, but peft merges it into the weight that both share.
"""

import contextlib
import inspect
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import nn
from transformers import MT5Config, PreTrainedModel, T5Config

from hf_storal.models import ModelError

ROUNDING = 1e-6  # tied adapters give one product and its transpose, whose last digits may differ


def check_mergeable(adapted: Any) -> None:
    """Refuse a `PeftModel` that no plain model can stand for."""
    config, model = adapted.active_peft_config, adapted.get_base_model()
    if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
        raise ModelError("its adapters act on the prompt, so they can't be merged into a model; plain LoRA's can")
    if model.config.is_encoder_decoder and getattr(config, "modules_to_tie", None):
        raise ModelError(
            "with ensure_weight_tying, peft turns a T5's embeddings in modules_to_save into layers that can't run; "
            "leave it off, and name embed_tokens and lm_head"
        )
    # DeBERTa's newer head is handed the embeddings, and so has no weight of its own to keep.
    borrows = any("word_embeddings" in inspect.signature(module.forward).parameters for module in model.modules())
    if borrows and hasattr(model.get_input_embeddings(), "lora_embedding_A"):
        raise ModelError(
            "its head reads the embeddings without their adapter, which no merged model can do; "
            "put word_embeddings in modules_to_save, not in target_modules"
        )


def merge_adapters(tuner: Any) -> Any:
    """The model under a peft tuner, such as a `PeftModel`'s `base_model`, with its adapters merged in place."""
    from peft.tuners.tuners_utils import BaseTunerLayer  # slow to import, and most runs don't need it

    model = tuner.model
    complete_saved_heads(model)
    adapted = [layer.get_base_layer() for layer in model.modules() if isinstance(layer, BaseTunerLayer)]
    with changing_apart(model, adapted), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Input and output embeddings are no longer tied")
        warnings.filterwarnings("ignore", "Model with `tie_word_embeddings=True`")
        tuner.merge_and_unload()
    return model


def complete_saved_heads(model: nn.Module) -> None:
    """The head that peft ties to saved embeddings has its sizes swapped, and lacks the bias that a loader expects."""
    from peft.utils import ModulesToSaveWrapper

    for wrapper in model.modules():
        if isinstance(wrapper, ModulesToSaveWrapper) and isinstance(wrapper.original_module, nn.Linear):
            for head in wrapper.modules_to_save.values():
                head.out_features, head.in_features = head.weight.shape
                if head.bias is None and wrapper.original_module.bias is not None:
                    head.bias = nn.Parameter(torch.zeros_like(wrapper.original_module.bias))


@contextlib.contextmanager
def changing_apart(model: Any, modules: Iterable[nn.Module]) -> Iterator[None]:
    """Within it, a change to these modules reaches no other. Tied weights that stay equal are then tied again."""
    was_tied = getattr(model.config, "tie_word_embeddings", False)
    unshare(model, modules)
    yield
    if was_tied:
        model.config.tie_word_embeddings = True  # peft turns it off, which a T5 takes to mean an unscaled output
    settle_ties(model)


def unshare(model: nn.Module, modules: Iterable[nn.Module]) -> None:
    """Give each of these modules its own copy of any weight that another has too."""
    owners = Counter(weight for module in model.modules() for weight in module.parameters(recurse=False))
    for module in modules:
        for name, weight in list(module.named_parameters(recurse=False)):
            if owners[weight] > 1:
                owners[weight] -= 1
                setattr(module, name, nn.Parameter(weight.detach().clone(), weight.requires_grad))


def settle_ties(model: Any) -> None:
    """Make the model's ties and its configuration agree with its values, so that saving and loading keep them."""
    is_t5 = isinstance(model.config, T5Config | MT5Config)
    if is_t5:  # nothing reads `shared` itself, and a loader fills what is missing from it
        model.base_model.shared.weight = model.base_model.encoder.embed_tokens.weight
    ties, apart = model.get_expanded_tied_weights_keys(all_submodels=True), []
    for target, source in ties.items():
        path, _, name = target.rpartition(".")
        module, weight = model.get_submodule(path), model.get_parameter(source)
        if torch.allclose(getattr(module, name), weight, rtol=0, atol=ROUNDING):
            setattr(module, name, weight)
        else:
            apart.append(target)
    if apart and not is_t5:  # a T5 is always said to be tied, and loads each weight that differs by itself
        apart = list(ties)
        for part in filter(lambda module: isinstance(module, PreTrainedModel), model.modules()):
            part.config.tie_word_embeddings = False
    unshare(model, [model.get_submodule(target.rpartition(".")[0]) for target in apart])
    for target in apart:
        model.all_tied_weights_keys.pop(target, None)
