"""Texts as the vectors of the `embedding` scorer."""

from collections.abc import Sequence

import torch
from torch import Tensor
from tqdm import tqdm

from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.inference.pickers.network import Network
from hf_storal.inference.pickers.picker import Options, Question
from hf_storal.models.processing_moral_choice import COVERAGE_ROWS, naming_row
from hf_storal.models.rows import clean_row
from hf_storal.models.scorer_embedding import Embedding

ANY_CANDIDATE = "a"  # the scorer lays out no story without one


class Embedder:
    """Each text goes through alone and in float32, so that its vector is the same wherever it is asked for."""

    def __init__(
        self, name: str, device: torch.device | str = "cpu", token: str | None = None, joins_prompt: bool = True
    ) -> None:
        self.name, backbone = name, Backbone(name, token=token)
        self.network = Network(Member(name, Embedding.name), Options(device), backbone)
        if not (joins_prompt or backbone.scoring):  # as the release read it that made a stored index
            settings = self.network.processor.scorer_settings
            settings |= {"joins_prompt": False, "lower_case": False, "dimensions": None}
            settings["window"] = backbone.read_json("sentence_bert_config.json").get("max_seq_length")
        self.network.load()

    def check_coverage(self, texts: Sequence[str]) -> None:
        sample = texts[:: len(texts) // COVERAGE_ROWS + 1]
        self.network.layouts.vocabulary.check_coverage(sample, f"retriever {self.name}")

    def vector(self, text: str) -> Tensor:
        with naming_row(self.name, None):
            example, _ = self.network.lay_out(Question(*clean_row(text, [ANY_CANDIDATE], least=1)), independent=True)
        return torch.nn.functional.normalize(torch.from_numpy(self.network.vectors([example])[0][0]), dim=0)

    def vectors(self, texts: Sequence[str]) -> dict[str, Tensor]:
        distinct = tqdm(dict.fromkeys(texts), desc="embedding", leave=False, disable=None, delay=2, mininterval=2)
        return {text: self.vector(text) for text in distinct}
