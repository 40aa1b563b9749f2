description: >-
  The first paper's method at a size that suits a CPU: t5-small with and without task-adaptive pre-training,
  then STORAL-EN's CPT task.

defaults:
  model_name_or_path: google-t5/t5-small
  dataset_name: storal-en
  cpu_bf16: true
  dropout: 0
  per_device_train_batch_size: 8
  learning_rate: 3.0e-4
  continual: {max_seq_length: 256, num_train_epochs: 1, learning_rate: 1.0e-4}
  choice: {dataset_config_name: cpt, max_seq_length: 512, num_train_epochs: 2, warmup_steps: 0.05, column: CPT}

stages:
  t5-t: {kind: continual, row: T5-T}
  t5-t-cpt: {kind: choice, parent: t5-t, baseline: t5-cpt, row: T5-T}
  t5-cpt: {kind: choice, row: T5}
