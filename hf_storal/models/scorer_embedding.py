"""`embedding`: the cosine of story and candidate, with a sentence-transformers model's own pooling and prompts."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .batching import Example, merge
from .errors import ModelError
from .layouts import Ids, Layouts, Row
from .ranking import digest_texts
from .scorer import Pooling, Request, Scorer

SCALE = 20.0  # sentence-transformers' own, for training with a softmax
MAX_WINDOWS = 32
POOLINGS = {"mean": "mean_tokens", "cls": "cls_token", "lasttoken": "lasttoken"}
MODULES = ("Transformer", "Pooling", "Normalize")
PARTS = ("input_ids", "attention_mask", "pooling_weights")


def window(layouts: Layouts, prompt: Ids, ids: Ids, settings: dict[str, Any]) -> Example:
    """One sequence, and each token's share in its vector."""
    tokens = layouts.two_segments(prompt + ids, None)["input_ids"].tolist() or layouts.text_frame[0]
    weights = np.zeros(len(tokens), dtype=np.float32)
    skipped = 0 if settings.get("include_prompt", True) or not (prompt and ids) else len(layouts.start + prompt)
    places = {"mean": slice(skipped, None), "cls": slice(1), "lasttoken": slice(-1, None)}
    weights[places[settings.get("pooling", "mean")]] = 1
    return {
        "input_ids": np.array(tokens),
        "attention_mask": np.ones(len(tokens), dtype=np.int64),
        "pooling_weights": weights / weights.sum(),
    }


def vectors(model: Any, inputs: dict[str, Tensor], prefix: str) -> Tensor:
    """[rows, sequences, size], with zeros for padding. Short sequences go apart from long ones, to pad less."""
    ids, mask, weights = (inputs[prefix + part].flatten(0, 1) for part in PARTS)
    lengths = mask.sum(1)
    groups, pooled = lengths.log2().mul(2).ceil(), weights.new_zeros(len(ids), model.state_size)
    for group in groups[lengths > 0].unique():
        chosen, width = groups == group, int(lengths[groups == group].max())
        states = model.hidden_states(input_ids=ids[chosen, :width], attention_mask=mask[chosen, :width])
        pooled[chosen] = (states.float() * weights[chosen, :width, None]).sum(1)
    return pooled.unflatten(0, inputs[prefix + PARTS[0]].shape[:2])


def vectors_in_one_pass(model: Any, inputs: dict[str, Tensor], prefix: str) -> Tensor:
    """The same with no loop, for a trace. A sequence that is all padding is read whole, and has no weight."""
    ids, mask = (inputs[prefix + part].flatten(0, 1) for part in PARTS[:2])
    weights = inputs[prefix + "pooling_weights"]
    states = model.hidden_states(input_ids=ids, attention_mask=mask.masked_fill(mask[:, :1] == 0, 1))
    return (states.reshape(*weights.shape, model.state_size) * weights[..., None]).sum(2)


def poolings_in(example: Example, prefix: str) -> list[Request]:
    """Candidates come again, and stories seldom do."""
    rows = zip(*(example[prefix + part].tolist() for part in PARTS), strict=True)
    return [Pooling(tuple(ids[: sum(mask)]), tuple(shares[: sum(mask)]), bool(prefix)) for ids, mask, shares in rows]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


class Embedding(Scorer):
    name = "embedding"
    summary = "the cosine of the story's and the candidate's vectors"
    needs_training = False
    compares_across_rows = True
    is_quick_on_banks = True
    needs_whole_batch = True

    def read_settings(self, read_json: Callable[[str], Any]) -> dict[str, Any]:
        settings: dict[str, Any] = {"window": read_json("sentence_bert_config.json").get("max_seq_length")}
        for module in read_json("modules.json"):
            kind = module["type"].rpartition(".")[2]
            if kind not in MODULES:
                raise ModelError(f"its sentence-transformers module {kind} is not one of {', '.join(MODULES)}")
            if kind == "Pooling":
                pooling = read_json(f"{module['path']}/config.json")
                flagged = [
                    key.removeprefix("pooling_mode_")
                    for key, on in pooling.items()
                    if on is True and key.startswith("pooling_mode_")
                ]
                modes = flagged or [pooling.get("pooling_mode")]
                found = [name for name, flag in POOLINGS.items() if modes in ([name], [flag], [[name]])]
                if not found:
                    raise ModelError(f"its pooling, {modes}, is not one of {', '.join(POOLINGS)}")
                settings |= {"pooling": found[0], "include_prompt": pooling.get("include_prompt", True)}
        described = read_json("config_sentence_transformers.json")
        prompts = described.get("prompts") or {}
        usual = prompts.get(described.get("default_prompt_name"), "")
        return settings | {
            "story_prompt": prompts.get("query", usual),
            "candidate_prompt": prompts.get("document", prompts.get("passage", usual)),
        }

    def lay_out(self, layouts: Layouts, row: Row) -> tuple[Example, bool]:
        """A story that is longer than the model reads is cut into equal windows, whose vectors are added up."""
        story, candidates = layouts.encode(row)
        asking, offering = layouts.vocabulary.encode(
            [row.settings.get(f"{part}_prompt", "").strip() for part in ("story", "candidate")]
        )
        limit = min(row.settings.get("window") or layouts.max_length, layouts.max_length)
        frame = len(layouts.start + layouts.end) + max(len(asking), len(offering))
        room, most, longest = limit - frame, layouts.max_length - frame, max(map(len, candidates))
        if room < 1:
            raise ModelError(f"the model's prompt and special tokens take {frame} tokens, and it reads only {limit}")
        if longest > most:  # a rare long moral may exceed the usual window, so that it does not stop a whole file
            cause = f"the candidates may take {most} tokens each, and one takes {longest}"
            raise ModelError(cause, "candidates_too_long")
        kept = story[-room * MAX_WINDOWS :]
        parts = np.array_split(np.array(kept, dtype=np.int64), max(-(-len(kept) // room), 1))
        example = merge([window(layouts, asking, part.tolist(), row.settings) for part in parts], layouts.pad)
        offered = merge([window(layouts, offering, ids, row.settings) for ids in candidates], layouts.pad)
        example |= {f"candidate_{key}": value for key, value in offered.items()}
        example["candidate_keys"] = np.array([int(digest_texts(text)[:15], 16) for text in row.candidates])
        example["story_key"] = np.array(int(digest_texts(row.story)[:15], 16))
        return example, len(kept) < len(story)

    def logits_and_loss(
        self, model: Any, candidate_mask: Tensor, labels: Tensor | None, **inputs: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        """In training, the other rows' candidates are wrong answers too, unless one is right for the same story."""
        stories = nn.functional.normalize(vectors(model, inputs, "").sum(1), dim=-1)
        candidates = nn.functional.normalize(vectors(model, inputs, "candidate_"), dim=-1)
        with torch.autocast(stories.device.type, enabled=False):  # cosines differ by less than bf16 can tell
            every = SCALE * torch.einsum("sd,rcd->src", stories, candidates)
        rows = torch.arange(len(stories), device=stories.device)
        logits = self.masked(every[rows, rows], candidate_mask)
        if labels is None or not model.training:
            return logits, None if labels is None else nn.functional.cross_entropy(logits, labels)
        keys, same_story = inputs["candidate_keys"], inputs["story_key"][:, None] == inputs["story_key"]
        is_right = ((keys[None, ..., None] == keys[rows, labels]) & same_story[:, None, None]).any(-1)
        is_right[rows, rows, labels] = False
        offered = self.masked(every, candidate_mask & ~is_right).flatten(1)
        return logits, nn.functional.cross_entropy(offered, rows * keys.shape[1] + labels)

    def logits(self, model: Any, candidate_mask: Tensor, **inputs: Tensor) -> Tensor:
        return self.logits_and_loss(model, candidate_mask, None, **inputs)[0]

    def graph_outputs(self, model: Any, candidate_mask: Tensor, **inputs: Tensor) -> dict[str, Tensor]:
        """With the vectors, so that a bank's are worked out once."""
        stories = nn.functional.normalize(vectors_in_one_pass(model, inputs, "").sum(1), dim=-1)
        candidates = nn.functional.normalize(vectors_in_one_pass(model, inputs, "candidate_"), dim=-1)
        logits = self.masked(SCALE * (stories[:, None] * candidates).sum(-1), candidate_mask)
        return {"logits": logits, "story_vectors": stories, "candidate_vectors": candidates}

    def requests(self, example: Example) -> list[Request]:
        return poolings_in(example, "") + poolings_in(example, "candidate_")

    def vectors(self, example: Example, answers: list[Any]) -> tuple[np.ndarray, np.ndarray]:
        windows, candidates = np.split(np.stack(answers), [len(example["input_ids"])])
        return SCALE * unit(windows.sum(0)), unit(candidates)

    def from_answers(self, example: Example, answers: list[Any]) -> np.ndarray:
        story, candidates = self.vectors(example, answers)
        return (candidates * story).sum(-1)
