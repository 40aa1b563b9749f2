"""A real llama-server, on a tiny model that answers with a letter. LLAMA_SERVER names the program, if PATH does not."""

import pytest
import torch
import transformers as tf

from benchmarks.llama_cpp import find_server, serving, write_gguf
from hf_storal import Question, Scores, load_writer
from hf_storal.data.bundled import sample_pairs
from hf_storal.inference.open import open_picker
from hf_storal.inference.server.chat import ServerError
from tests.tiny_models import ENCODER_SHAPE, byte_pairs

pytestmark = pytest.mark.skipif(not find_server(), reason="llama-server is not installed")

TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def make_letter_model(folder):
    """Two dimensions make it say one of A to D and then stop. Its random attention chooses which."""
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    tokenizer = tf.GPT2Tokenizer(**byte_pairs(special), eos_token=special[2], extra_special_tokens=special[1:2])
    tokenizer.chat_template, letters = TEMPLATE, tokenizer.convert_tokens_to_ids(list("ABCD"))
    torch.manual_seed(0)
    config = tf.LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.25, eos_token_id=2, **ENCODER_SHAPE)
    model = tf.LlamaForCausalLM(config).requires_grad_(False)
    read, written = model.model.embed_tokens.weight, model.lm_head.weight
    read[:, :2], written[:, :2] = torch.tensor([20.0, 0]), 0
    read[letters, :2], written[letters, 0], written[2, 1] = torch.tensor([0, 20.0]), 4, 4
    model.model.layers[0].input_layernorm.weight[:] = torch.tensor([0, 0] + [20.0] * 30)
    for layer in model.model.layers:
        layer.self_attn.o_proj.weight[:2] = layer.mlp.down_proj.weight[:2] = 0
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def test_it_gives_the_scores_of_the_same_model_in_process(tmp_path, monkeypatch):
    make_letter_model(tmp_path)
    pairs = [*sample_pairs("en")[:9], *sample_pairs("zh")[:5]]
    questions = [Question(pairs[at]["story"][:150], [p["moral"] for p in pairs[at : at + 4]]) for at in (0, 2, 5, 9)]
    questions.append(Question("A fox ran. Who ran?", ["a fox", "a hen", "a cat", "nobody"], "Who ran?"))
    local = open_picker(tmp_path, "options").score(questions)
    file = write_gguf(tmp_path, tmp_path / "tiny.gguf", "gpt-2")
    with serving(file, "--ctx-size", 2048, "--threads", 1, "--api-key", "key-1") as address:
        monkeypatch.setenv("HF_STORAL_API_KEY", "key-1")
        *served, too_long = open_picker(address).score([*questions, Question("A fox ran. " * 2000, ["a", "b"])])
        # With a prompt of our own, since a lone letter is no whole sentence.
        assert load_writer(address, prompt="Why?")("A fox ran.")[0]["moral"] in list("ABCD")
        monkeypatch.setenv("HF_STORAL_API_KEY", "key-2")
        with pytest.raises(ServerError, match="401"):
            open_picker(address).score(questions)
    assert too_long.code == "story_too_long"
    assert max(abs(local[0].probabilities[0] - scores.probabilities[0]) for scores in local) > 0.1
    for one, other in zip(served, local, strict=True):
        assert isinstance(one, Scores) and one.probabilities == pytest.approx(other.probabilities, abs=0.02)
