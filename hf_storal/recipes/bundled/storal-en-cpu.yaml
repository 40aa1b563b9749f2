description: >-
  The first paper's chain in English, at a size that suits a CPU: t5-small as it is, after the stories (T), and then
  after ATOMIC, on CPT. Name ATOMIC's files with --data_dir atomic-en-linearized=DIR.

defaults:
  model_name_or_path: google-t5/t5-small
  dataset_name: storal-en
  cpu_bf16: true
  dropout: 0
  num_train_epochs: 1
  per_device_train_batch_size: 8
  eval_strategy: "no"
  continual: {max_seq_length: 256, learning_rate: 1.0e-4}
  choice: {dataset_config_name: cpt, scoring: marker, max_seq_length: 384, learning_rate: 3.0e-4, warmup_steps: 0.05}

templates:
  - &cpt {kind: choice, column: CPT}

stages:
  t5-cpt: {<<: *cpt, row: T5}
  t5-t: {kind: continual, row: T5-T}
  t5-t-cpt: {<<: *cpt, parent: t5-t, baseline: t5-cpt, row: T5-T}
  t5-t+:
    kind: continual
    parent: t5-t
    dataset_name: atomic-en-linearized
    max_train_samples: 10000
    shuffle_texts: true
    row: T5-T+
  t5-t+-cpt: {<<: *cpt, parent: t5-t+, baseline: t5-cpt, row: T5-T+}
