description: >-
  The first paper's method at a size that suits a CPU and a few hundred Chinese stories: bert-base-chinese as it is,
  after the stories (T), and then after a tenth of 4+5 (TD), on CPT. Name your stories with --data_dir storal-zh=DIR.

defaults:
  model_name_or_path: google-bert/bert-base-chinese
  dataset_name: storal-zh
  cpu_bf16: true
  dropout: 0
  max_seq_length: 256
  per_device_train_batch_size: 8
  learning_rate: 3.0e-5
  num_train_epochs: 2
  warmup_steps: 0.1
  eval_strategy: "no"

templates:
  - &cpt {kind: choice, dataset_config_name: cpt, scoring: marker, column: CPT}

stages:
  bert-cpt: {<<: *cpt, row: BERT}
  bert-t: {kind: continual, row: BERT-T}
  bert-t-cpt: {<<: *cpt, parent: bert-t, baseline: bert-cpt, row: BERT-T}
  bert-td: {kind: continual, parent: bert-t, dataset_name: four-five, max_steps: 44, validation_split_percentage: 1, row: BERT-TD}
  bert-td-cpt: {<<: *cpt, parent: bert-td, baseline: bert-cpt, row: BERT-TD}
