"""The baselines: stock models on the stock Trainer, given the same token ids as ours."""

import torch
import transformers as tf

from hf_storal.models.heads import rows_at


class StockMarkers(torch.nn.Module):
    """Dot products at the markers, on an unchanged T5 with no vocabulary projection."""

    def __init__(self, name, scoring):
        super().__init__()
        self.t5 = (tf.T5EncoderModel if scoring == "marker" else tf.T5Model).from_pretrained(name)

    def forward(self, input_ids, attention_mask, marker_positions, query_position, labels=None, decoder_input_ids=None):
        decoder = {} if decoder_input_ids is None else {"decoder_input_ids": decoder_input_ids, "use_cache": False}
        states = self.t5(input_ids, attention_mask, **decoder).last_hidden_state
        logits = (rows_at(states, marker_positions) * rows_at(states, query_position[:, None])).sum(-1)
        return {"logits": logits, "loss": None if labels is None else torch.nn.functional.cross_entropy(logits, labels)}


def stock_trainer(model, examples, collator, folder, batch, accumulation=1, **options):
    args = tf.TrainingArguments(
        folder,
        per_device_train_batch_size=batch,
        gradient_accumulation_steps=accumulation,
        num_train_epochs=1,
        save_strategy="no",
        train_sampling_strategy="sequential",
        use_cpu=not torch.cuda.is_available(),
        disable_tqdm=True,
        remove_unused_columns=False,
        **options,
    )
    trainer = tf.Trainer(model, args, collator, examples)
    trainer.remove_callback(tf.PrinterCallback)
    return trainer
