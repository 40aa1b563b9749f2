"""The one place where a network is loaded for inference: once, in its final precision and on its device."""

from collections.abc import Hashable
from weakref import WeakValueDictionary

import torch

from hf_storal.inference.engine.causal_tree import ARCHITECTURES
from hf_storal.inference.engine.engine import Engine
from hf_storal.inference.engine.precision import settle_precision, use_precision
from hf_storal.inference.engine.speed import speed_up
from hf_storal.inference.identity import file_stamps
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.models import Scorer
from hf_storal.models.checkpoints import refuse_headless

OPEN: WeakValueDictionary[Hashable, Engine] = WeakValueDictionary()  # each for as long as something uses it


def open_engine(backbone: Backbone, scorer: Scorer, precision: str, device: torch.device) -> Engine:
    """Scorers with no layers of their own, and a writer, all get the same one."""
    precision, has_own_layers = settle_precision(precision, device), scorer.head_name or "pooled" in scorer.needs
    files = backbone.name, backbone.hub["revision"], file_stamps(backbone.name)
    key = files, scorer.name if has_own_layers else None, precision, device
    if (engine := OPEN.get(key)) is None:
        # Read as it is stored, a large decoder is never held in float32. Its small parts are widened with no loss.
        is_stored_so = precision == "bfloat16" == (backbone.stored.get("dtype") or backbone.stored.get("torch_dtype"))
        dtype = torch.bfloat16 if is_stored_so and backbone.model_type in ARCHITECTURES else torch.float32
        with torch.random.fork_rng(devices=[]):  # parts that it lacks start at random, and must not move a seed
            network = backbone.choice_model(scorer.name, dtype=dtype).eval()
        speed_up(network)
        use_precision(network, precision)
        engine = OPEN[key] = Engine(network.to(device))
    refuse_headless(backbone.name, engine.network.config, scorer.needs, scorer.name)
    return engine
