"""Tiny random checkpoints, with vocabularies learnt from the bundled sample."""

import io
import json
import string
from pathlib import Path

import sentencepiece
import tokenizers
import torch
import transformers as tf

SAMPLE = Path(__file__).parents[1] / "hf_storal" / "data" / "sample"
OF_FAMILY = {"t5": "tiny_t5", "encoder": "tiny_bert", "causal": "tiny_gpt2"}
T5_SHAPE = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 2}
ENCODER_SHAPE = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}


def sample_lines():
    lines = [" ".join(string.printable.strip()), "这个故事告诉我们：汤姆，结果他是因为想。"]
    for path in sorted([*SAMPLE.glob("classics_*.jsonl"), *SAMPLE.glob("fables_*.jsonl")]):
        lines += [text for line in path.read_text("utf-8").splitlines() for text in json.loads(line).values()]
    for path in sorted(SAMPLE.glob("*.tsv")):
        lines += path.read_text("utf-8").replace("\t", " ").splitlines()
    return lines


def train_pieces(lines=None, **options):
    model = io.BytesIO()
    options = {"vocab_size": 3500, "character_coverage": 1.0, "hard_vocab_limit": False, "minloglevel": 2, **options}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines or sample_lines()), model_writer=model, num_threads=1, **options
    )
    return model.getvalue()


def save(folder, model_class, config, tokenizer):
    torch.manual_seed(0)
    model_class(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def make_t5(folder, lines=None, untied=False):
    """Stock T5's ids: pad 0, eos 1, unknown 2, and sentinels that count down."""
    pieces = sentencepiece.SentencePieceProcessor(
        model_proto=train_pieces(lines, pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    )
    vocab = [(pieces.id_to_piece(index), pieces.get_score(index)) for index in range(len(pieces))]
    tokenizer = tf.T5Tokenizer(vocab=vocab + [(f"<extra_id_{number}>", 0.0) for number in reversed(range(100))])
    like_flan = {"tie_word_embeddings": False, "feed_forward_proj": "gated-gelu"} if untied else {}
    config = tf.T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **like_flan, **T5_SHAPE)
    torch.manual_seed(0)
    model = tf.T5ForConditionalGeneration(config)
    if untied:
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.shared.weight) / 5)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def make_longlm(folder, spare_rows=128, **options):
    """LongLM's look-alike: unknown 0, start 1, eos 2, pad 5, no sentinels on file, and pickled weights."""
    folder.mkdir(exist_ok=True)
    proto = train_pieces(unk_id=0, bos_id=1, eos_id=2, pad_id=5, user_defined_symbols=["<sep>", "<mask>"], **options)
    (folder / "spiece.model").write_bytes(proto)
    config = tf.T5Config(
        vocab_size=len(sentencepiece.SentencePieceProcessor(model_proto=proto)) + spare_rows, **T5_SHAPE
    )
    config.save_pretrained(folder)
    torch.manual_seed(0)
    torch.save(tf.T5ForConditionalGeneration(config).state_dict(), folder / "pytorch_model.bin")
    return folder


def make_bert(folder, model_class=tf.BertForPreTraining):
    text = " ".join(sample_lines()).lower()
    characters = sorted(set(text) - set(string.whitespace))
    words = sorted({word for word in text.split() if word.isascii() and word.isalpha() and len(word) > 1})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *words]
    tokens += [f"##{character}" for character in string.ascii_lowercase + string.digits]
    tokenizer = tf.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})
    return save(folder, model_class, tf.BertConfig(vocab_size=len(tokens), **ENCODER_SHAPE), tokenizer)


def byte_pairs(special_tokens):
    learner = tokenizers.ByteLevelBPETokenizer()
    learner.train_from_iterator(sample_lines(), vocab_size=1500, special_tokens=special_tokens, show_progress=False)
    model = json.loads(learner.to_str())["model"]
    return {"vocab": model["vocab"], "merges": [tuple(merge) for merge in model["merges"]]}


def make_roberta(folder):
    tokenizer = tf.RobertaTokenizer(**byte_pairs(["<s>", "<pad>", "</s>", "<unk>", "<mask>"]))
    config = tf.RobertaConfig(
        vocab_size=len(tokenizer), max_position_embeddings=514, type_vocab_size=1, **ENCODER_SHAPE
    )
    return save(folder, tf.RobertaForMaskedLM, config, tokenizer)


def make_gpt2(folder):
    tokenizer = tf.GPT2Tokenizer(**byte_pairs(["<|endoftext|>"]))
    config = tf.GPT2Config(vocab_size=len(tokenizer), n_embd=32, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0)
    return save(folder, tf.GPT2LMHeadModel, config, tokenizer)
