"""A model to a folder that runs with onnxruntime, tokenizers and numpy alone."""

import contextlib
import logging
import math
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from hf_storal.errors import UserError
from hf_storal.inference.export.checking import Probes, tolerance
from hf_storal.inference.export.copying import layout_classes, write_code
from hf_storal.inference.export.folder import SETTINGS_FILE, TOKENIZER_FILE
from hf_storal.inference.export.vocabularies import portable_tokenizer
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.loading.hub_files import is_exported
from hf_storal.inference.open import find_blends
from hf_storal.inference.pickers.blend_record import PROBE, Member
from hf_storal.inference.pickers.onnx import require
from hf_storal.models import ModelError, MoralChoiceProcessor
from hf_storal.models.batching import collate
from hf_storal.store.output_folder import OutputFolder
from hf_storal.store.records import CARD_FILE, write_record
from hf_storal.store.replacing import naming_failures

logger = logging.getLogger(__name__)

PRECISIONS = ("float32", "int8")
PROCESSOR_KEYS = (
    "scoring",
    "backbone_type",
    "max_length",
    "first_sentinel",
    "decoder_start_token_id",
    "prompt",
    "scorer_settings",
)
README = Path(__file__).with_name("readme.md.jinja")


def export_onnx(
    model: str | Path,
    output_dir: str | Path,
    scoring: str | None = None,
    *,
    precision: str = "float32",
    max_seq_length: int | None = None,
    prompt: str | None = None,
) -> float:
    """Write a model's ONNX folder, and return the largest difference from its logits on the rows that it is checked on.

    Args:
        model: A folder or Hub id, of a choice checkpoint, plain model or peft adapter.
        output_dir: A new or empty folder.
        scoring: As in `load_pipeline`.
        precision: `float32` or `int8`.
        max_seq_length: By default the length that the model was trained with.
        prompt: The words between story and candidate, for a scoring that takes them.

    Example:
        ```python
        export_onnx("runs/cpt", "runs/cpt-onnx", precision="int8")
        choose = load_pipeline("runs/cpt-onnx")
        ```
    """
    if precision not in PRECISIONS:
        raise ModelError(f"an export's precision is one of {', '.join(PRECISIONS)}, not {precision!r}")
    require("onnx", "onnxruntime")
    output = OutputFolder(Path(output_dir), SETTINGS_FILE)
    with output.locked():
        check_empty(output)
        member = Member.parse(str(model), scoring)
        backbone = exportable_backbone(member)
        processor = backbone.picking_processor(member.scoring, max_seq_length, prompt)
        if prompt and not processor.scorer.takes_prompt:
            raise ModelError(f"scoring {processor.scoring!r} takes no prompt")
        refusal = f"{model} ({backbone.model_type}, scoring {processor.scoring!r}) can't be exported"
        network = backbone.choice_model(processor.scoring).eval()
        with refusing(refusal), output.writing() as scratch:
            difference = write_export(backbone, network, processor, precision, scratch)
            check_empty(output)  # again, as tracing takes a while
    return difference


def write_export(
    backbone: Backbone, network: Any, processor: MoralChoiceProcessor, precision: str, folder: Path
) -> float:
    classes = layout_classes(processor)
    tokenizer_json, attributes = portable_tokenizer(processor.vocabulary)
    probes = Probes(processor)
    write_code(folder)
    (folder / TOKENIZER_FILE).write_text(tokenizer_json, encoding="utf-8")
    write_record(
        folder / SETTINGS_FILE, {"precision": precision, "classes": classes, **settings(processor, attributes)}
    )
    difference = write_graph(network, probes, precision, folder)
    write_readme(backbone, probes, precision, difference, folder)
    return difference


def check_empty(output: OutputFolder) -> None:
    if held := output.contents():
        raise UserError(f"{output.path} already holds {held[0]}; export to a new or empty folder")


def exportable_backbone(member: Member) -> Backbone:
    model = member.model
    if member.is_registered or member.is_server:
        raise ModelError(f"{model} holds no network to export")
    if member.scoring == PROBE:
        raise ModelError(f"scoring {PROBE!r} can't be exported; export {model} with 'options' or 'likelihood'")
    if is_exported(model):
        raise ModelError(f"{model} is an export already; give the model that it was made from")
    if find_blends(model):
        raise ModelError(f"{model} is a blend, which holds no network to export; export one of its members")
    backbone = Backbone(model)
    if backbone.was_trained_with_retrieval:
        raise ModelError(f"{model} was trained with retrieval, and an exported folder can't search its index")
    return backbone


@contextlib.contextmanager
def refusing(refusal: str) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{refusal}: {error}") from error


def settings(processor: MoralChoiceProcessor, tokenizer: dict[str, Any]) -> dict[str, Any]:
    layouts, kind = processor.layouts, type(processor.layouts)
    # What takes more than `tokenizers` to work out, such as a chat template's turns.
    cached = [name for name in dir(kind) if isinstance(getattr(kind, name), cached_property)]
    return {
        "processor": {key: getattr(processor, key) for key in PROCESSOR_KEYS},
        "layouts": {name: getattr(layouts, name) for name in cached},
        "tokenizer": tokenizer,
    }


@contextlib.contextmanager
def naming_library_failures(cause: str, folder: Path) -> Iterator[None]:
    """The tracer and the runtime raise errors of every type, many lines long."""
    try:
        with naming_failures(folder):
            yield
    except (UserError, ModelError, MemoryError):
        raise
    except Exception as error:
        raise ModelError(f"{cause} ({' '.join(str(error).split())[:200] or type(error).__name__})") from error


def write_graph(network: Any, probes: Probes, precision: str, folder: Path) -> float:
    import onnx  # only now is the extra known to be there

    from hf_storal.inference.export import graph, quantizing

    expected = probes.expected(network)

    def difference_of(model: Any) -> float:
        with naming_library_failures("its graph does not run on rows of other shapes", folder):
            graph.save(model, folder)
            return float(np.abs(probes.found(folder) - expected).max())

    logger.info("tracing %s", network.name_or_path)
    with naming_library_failures("it does not trace", folder):
        model = graph.trace(network, collate(probes.traced, probes.processor.layouts.pad), folder)
    if not (difference := difference_of(model)) <= tolerance(expected):
        raise ModelError(f"on rows of other shapes, its graph's logits are off by {difference:.2g}")
    if precision == "int8":  # after the check, since rounding would hide a faulty trace
        onnx.load_external_data_for_model(model, str(folder))
        quantizing.quantize(model)
        if not math.isfinite(difference := difference_of(model)):
            raise ModelError("its logits overflow in int8")
    return difference


def write_readme(backbone: Backbone, probes: Probes, precision: str, difference: float, folder: Path) -> None:
    name = Path(backbone.name).resolve().name if Path(backbone.name).is_dir() else backbone.name
    readme = jinja2.Template(README.read_text("utf-8"), keep_trailing_newline=True).render(
        name=re.sub(r"[^\w./+-]", " ", name),  # nothing that could end its code span
        processor=probes.processor,
        precision=precision,
        difference=f"{difference:.2g}",
        is_chinese=not probes.space,
    )
    (folder / CARD_FILE).write_text(readme, encoding="utf-8")
