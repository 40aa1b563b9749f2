"""`embedding`: the cosine of story and candidate, with a sentence-transformers model's own pooling and prompts."""

from __future__ import annotations

from collections.abc import Callable
from os.path import commonprefix
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .batching import Example, merge
from .errors import ModelError
from .layouts import Ids, Layouts, Row, sequence
from .ranking import digest_texts
from .scorer import Pooling, Request, Scorer

if TYPE_CHECKING:
    from torch import Tensor

SCALE = 20.0  # sentence-transformers' own, for training with a softmax
MAX_WINDOWS = 32
POOLINGS = {"mean": "mean_tokens", "cls": "cls_token", "lasttoken": "lasttoken"}
MODULES = ("Transformer", "Pooling", "Normalize")
NO_LIMIT = 10**9  # a tokenizer that has none states 1e30
PARTS = ("input_ids", "attention_mask", "pooling_weights")


def pooling_settings(pooling: dict[str, Any]) -> dict[str, Any]:
    flagged = [
        key.removeprefix("pooling_mode_")
        for key, on in pooling.items()
        if on is True and key.startswith("pooling_mode_")
    ]
    modes: list[Any] = flagged or [pooling.get("pooling_mode")]
    found = [name for name, flag in POOLINGS.items() if modes in ([name], [flag], [[name]])]
    if not found:
        raise ModelError(f"its pooling, {modes}, is not one of {', '.join(POOLINGS)}")
    return {"pooling": found[0], "include_prompt": pooling.get("include_prompt", True)}


class Text(NamedTuple):
    before: Ids  # special tokens and the prompt, which each window repeats
    ids: Ids
    after: Ids
    pooled: slice

    @property
    def frame(self) -> int:
        return len(self.before + self.after)


def prompted(layouts: Layouts, prompt: str, texts: list[str], settings: dict[str, Any]) -> list[Text]:
    """With `joins_prompt`, the tokens are those of sentence-transformers, which reads prompt and text as one string.

    Checkpoints that were stored without it were trained on the two apart, in the frame of a pair.
    """
    joins, pooling = settings.get("joins_prompt"), settings.get("pooling", "mean")
    texts = [prompt, *(prompt + text for text in texts)] if joins else [prompt.strip(), *texts]
    if settings.get("lower_case"):  # letter by letter, as tokenizers does
        texts = ["".join(map(str.lower, text)) for text in texts]
    (alone, *encoded), found = layouts.vocabulary.encode(texts), []
    start, end = layouts.single_frame if joins else (layouts.start, layouts.end)
    for ids in encoded:
        head = list(commonprefix([alone, ids])) if joins else alone  # type: ignore[type-var]
        own = ids[len(head) :] if joins else ids
        skips = alone and own and not settings.get("include_prompt", True) and (joins or pooling == "mean")
        first = len(start + alone) if skips else 0
        pooled = {"mean": slice(first, None), "cls": slice(first, first + 1), "lasttoken": slice(-1, None)}
        found.append(Text(start + head, own, end, pooled[pooling]))
    return found


def window(layouts: Layouts, text: Text, ids: Ids) -> Example:
    """One sequence, and each token's share in its vector."""
    tokens = text.before + ids + text.after or layouts.text_frame[0]
    weights = np.zeros(len(tokens), dtype=np.float32)
    weights[text.pooled] = 1
    if not weights.any():  # a prompt's last space counts as a token, so a text of one would be left out
        weights[-1] = 1
    return sequence(tokens) | {"pooling_weights": weights / weights.sum()}


def directions(vectors: Tensor, inputs: dict[str, Tensor]) -> Tensor:
    """[rows, sequences, size] at length 1, with zeros in the dimensions that the model drops."""
    import torch

    if "dimensions" in inputs:
        vectors = vectors * (
            torch.arange(vectors.shape[-1], device=vectors.device) < inputs["dimensions"][:, None, None]
        )
    return torch.nn.functional.normalize(vectors, dim=-1)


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
        reading, modules = read_json("sentence_bert_config.json"), read_json("modules.json")
        described = read_json("config_sentence_transformers.json")
        prompts = described.get("prompts") or {}
        usual = prompts.get(described.get("default_prompt_name"), "")
        settings: dict[str, Any] = {
            "window": reading.get("max_seq_length"),
            "story_prompt": prompts.get("query", usual) or "",
            "candidate_prompt": prompts.get("document", prompts.get("passage", usual)) or "",
        }
        if not modules:
            return settings
        for module in modules:
            kind = module["type"].rpartition(".")[2]
            if kind not in MODULES:
                raise ModelError(f"its sentence-transformers module {kind} is not one of {', '.join(MODULES)}")
            if kind == "Pooling":
                settings |= pooling_settings(read_json(f"{module['path']}/config.json"))
        if "message" in (reading.get("modality_config") or {}):
            raise ModelError("sentence-transformers puts its texts in a chat template, which 'embedding' does not")
        stated = settings["window"] or read_json("tokenizer_config.json").get("model_max_length") or NO_LIMIT
        return settings | {
            "window": int(stated) if stated < NO_LIMIT else None,
            "joins_prompt": True,
            "lower_case": bool(reading.get("do_lower_case")),
            "dimensions": described.get("truncate_dim"),
        }

    def lay_out(self, layouts: Layouts, row: Row) -> tuple[Example, bool]:
        """A story that is longer than the model reads is cut into equal windows, whose vectors are added up."""
        settings = row.settings
        with layouts.vocabulary.remembering():
            layouts.encode(row)  # which refuses a candidate with no tokens
            (story,) = prompted(layouts, settings.get("story_prompt", ""), [row.story], settings)
            candidates = prompted(layouts, settings.get("candidate_prompt", ""), row.candidates, settings)
        limit = min(settings.get("window") or layouts.max_length, layouts.max_length)
        frame = max(text.frame for text in (story, *candidates))
        if limit <= frame:
            raise ModelError(f"the model's prompt and special tokens take {frame} tokens, and it reads only {limit}")
        most, longest = layouts.max_length - frame, max(len(text.ids) for text in candidates)
        if longest > most:  # a rare long moral may exceed the usual window, so that it does not stop a whole file
            cause = f"the candidates may take {most} tokens each, and one takes {longest}"
            raise ModelError(cause, "candidates_too_long")
        room = limit - (story.frame if settings.get("joins_prompt") else frame)
        kept = story.ids[-min(room * MAX_WINDOWS, row.story_tokens or NO_LIMIT) :]
        parts = np.array_split(np.array(kept, dtype=np.int64), max(-(-len(kept) // room), 1))
        example = merge([window(layouts, story, part.tolist()) for part in parts], layouts.pad)
        offered = merge([window(layouts, text, text.ids) for text in candidates], layouts.pad)
        example |= {f"candidate_{key}": value for key, value in offered.items()}
        example["candidate_keys"] = np.array([int(digest_texts(text)[:15], 16) for text in row.candidates])
        example["story_key"] = np.array(int(digest_texts(row.story)[:15], 16))
        if settings.get("dimensions"):
            example["dimensions"] = np.array(settings["dimensions"], dtype=np.int64)
        return example, len(kept) < len(story.ids)

    def logits_and_loss(
        self, model: Any, candidate_mask: Tensor, labels: Tensor | None, **inputs: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        """In training, the other rows' candidates are wrong answers too, unless one is right for the same story."""
        import torch
        from torch import nn

        stories = directions(vectors(model, inputs, "").sum(1, keepdim=True), inputs)[:, 0]
        candidates = directions(vectors(model, inputs, "candidate_"), inputs)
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
        stories = directions(vectors_in_one_pass(model, inputs, "").sum(1, keepdim=True), inputs)[:, 0]
        candidates = directions(vectors_in_one_pass(model, inputs, "candidate_"), inputs)
        logits = self.masked(SCALE * (stories[:, None] * candidates).sum(-1), candidate_mask)
        return {"logits": logits, "story_vectors": stories, "candidate_vectors": candidates}

    def requests(self, example: Example) -> list[Request]:
        return poolings_in(example, "") + poolings_in(example, "candidate_")

    def vectors(self, example: Example, answers: list[Any]) -> tuple[np.ndarray, np.ndarray]:
        found = np.stack(answers)
        if "dimensions" in example:
            found[:, example["dimensions"] :] = 0
        windows, candidates = np.split(found, [len(example["input_ids"])])
        return SCALE * unit(windows.sum(0)), unit(candidates)

    def from_answers(self, example: Example, answers: list[Any]) -> np.ndarray:
        story, candidates = self.vectors(example, answers)
        return (candidates * story).sum(-1)
