description: >-
  The whole method in miniature, on the bundled model-written sample.
  Its test splits have about ten rows each, so the figures show that the chain runs and nothing more.

defaults:
  sample: true
  cpu_bf16: true
  max_seq_length: 384
  per_device_train_batch_size: 8
  logging_steps: 2
  continual: {max_seq_length: 128, num_train_epochs: 1, learning_rate: 2.0e-5, validation_split_percentage: 10}
  choice: {num_train_epochs: 1, learning_rate: 3.0e-5}

templates:
  - &english {kind: choice, parent: en-td+, dataset_name: storal-en, learning_rate: 3.0e-4, row: T5-TD+}
  - &chinese {kind: choice, parent: zh-td+, dataset_name: storal-zh, row: BERT-TD+}

stages:
  en-t: {kind: continual, model_name_or_path: google-t5/t5-small, dataset_name: storal-en, row: T5-T}
  en-td: {kind: continual, parent: en-t, dataset_name: four-five, dataset_config_name: en, row: T5-TD}
  en-td+: {kind: continual, parent: en-td, dataset_name: atomic-en-linearized, shuffle_texts: true, row: T5-TD+}
  en-cpt: {<<: *english, task: cpt, column: English CPT}
  en-pref: {<<: *english, task: pref, column: English PREF}
  # Eighty rows are too few for a marker head, which starts from nothing. This scoring starts from the language model,
  # and in English needs one that can answer a question, which t5-small can't.
  en-likelihood:
    kind: choice
    model_name_or_path: google/flan-t5-small
    dataset_name: storal-en
    task: cpt
    scoring: likelihood
    num_train_epochs: 0
    column: English CPT
    row: Flan-T5 likelihood, untrained

  zh-t: {kind: continual, model_name_or_path: google-bert/bert-base-chinese, dataset_name: storal-zh, row: BERT-T}
  zh-td: {kind: continual, parent: zh-t, dataset_name: four-five, row: BERT-TD}
  zh-td+: {kind: continual, parent: zh-td, dataset_name: atomic-zh-linearized, shuffle_texts: true, row: BERT-TD+}
  zh-cpt: {<<: *chinese, task: cpt, column: Chinese CPT}
  zh-pref: {<<: *chinese, task: pref, column: Chinese PREF}
  zh-likelihood:
    {<<: *chinese, task: cpt, column: Chinese CPT, row: BERT-TD+ likelihood, scoring: likelihood}

examples:
  - stage: en-likelihood
    story: >-
      A shepherd boy, bored on the hill, shouted that a wolf had come, and laughed when the village ran up for nothing.
      He lied to them again the next week. Then a wolf really came. He screamed, but nobody believed him, and the flock
      was lost.
    candidates:
      - Slow and steady work wins in the end.
      - If you have lied before, nobody will believe you.
      - Small friends can be of great help.
  - stage: zh-likelihood
    story: 放羊的孩子闲得无聊，大喊狼来了，村里人赶上山才知道受了骗。他又这样骗了大家一回。后来狼真的来了，他拼命呼救，却再也没有人相信，羊全被咬死了。
    candidates:
      - 团结起来才有力量。
      - 常说谎的人，说真话也没有人相信。
      - 做事不能急于求成。
