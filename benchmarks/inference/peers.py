"""The same scores from lm-evaluation-harness and from sentence-transformers."""

import torch
import transformers as tf

from hf_storal.models.scorer import continuations_in
from hf_storal.models.scorer_embedding import SCALE


class Harness:
    """It gets our token ids, and each distinct request once, so neither tokenizing nor repeats count against it."""

    def __init__(self, name, processor):
        from lm_eval.models.huggingface import HFLM

        is_seq2seq = tf.AutoConfig.from_pretrained(name).is_encoder_decoder
        model = (tf.AutoModelForSeq2SeqLM if is_seq2seq else tf.AutoModelForCausalLM).from_pretrained(
            name, dtype="float32"
        )
        model.tie_weights = lambda: None  # HFLM calls it, which would overwrite flan-t5's own head
        self.peer, self.processor = HFLM(model, tokenizer=name), processor

    def batch(self, stories, candidates):
        return self.processor.encode(stories, candidates)[0]

    def log_likelihoods(self, examples, context, batch_size):
        """By request; `context` is "" for the story, or "prior_"."""
        distinct = list(dict.fromkeys(each for example in examples for each in continuations_in(example, context)))
        end = -1 if self.peer.backend == "seq2seq" else None  # it adds the decoder's first token itself
        requests = [(None, list(each.context[:end]), list(each.candidate)) for each in distinct]
        self.peer.batch_size_per_gpu = batch_size
        found = self.peer._loglikelihood_tokens(requests, disable_tqdm=True)
        return {request: value for request, (value, _) in zip(distinct, found, strict=True)}

    def logits(self, examples, tables):
        """Our scorer's arithmetic on its log-likelihoods, which `tables` holds by context."""
        scorer, found = self.processor.scorer, tables[""] | tables["prior_"]
        rows = [
            scorer.from_answers(example, [found[each] for each in scorer.requests(example)]) for example in examples
        ]
        return torch.cat(list(map(torch.from_numpy, rows)))


class SentenceTransformers:
    """It gets each distinct candidate once."""

    def __init__(self, name):
        from sentence_transformers import SentenceTransformer

        self.peer = SentenceTransformer(name, device="cpu")

    def logits(self, stories, candidates, batch_size):
        texts = list(dict.fromkeys([*stories, *(text for row in candidates for text in row)]))
        encoded = self.peer.encode(texts, batch_size=batch_size, convert_to_tensor=True, normalize_embeddings=True)
        vectors = dict(zip(texts, encoded, strict=True))
        rows = zip(stories, candidates, strict=True)
        return SCALE * torch.stack([vectors[story] @ vectors[text] for story, row in rows for text in row])
