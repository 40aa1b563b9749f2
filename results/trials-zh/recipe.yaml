description: >-
  Training options for likelihood scoring with bert-base-chinese, on validation rows alone.
  Run it from a folder that holds the files named here; joint.jsonl is the CPT and PREF training files, end to end.

defaults:
  model_name_or_path: google-bert/bert-base-chinese
  max_seq_length: 128
  per_device_train_batch_size: 8
  learning_rate: 2.0e-5
  dropout: 0
  warmup_steps: 0.1
  eval_strategy: "no"
  choice:
    scoring: likelihood
    train_file: aesop-zh/cpt/train.jsonl
    validation_file: aesop-zh/cpt/valid.jsonl
    num_train_epochs: 2
    column: CPT

templates:
  - &trial {kind: choice, baseline: fresh, fresh_negatives: true}

stages:
  untrained: {kind: choice, num_train_epochs: 0, row: untrained}
  fixed: {kind: choice, baseline: untrained, row: fixed negatives}
  fresh: {<<: *trial, baseline: fixed, row: fresh negatives}
  hard: {<<: *trial, hard_negatives: 2, row: "fresh negatives, two of them hard"}
  joint: {<<: *trial, train_file: joint.jsonl, row: "fresh negatives, with PREF rows"}
  ocnli:
    kind: transfer
    dataset_name: ocnli
    max_train_samples: 3000
    max_eval_samples: 500
    num_train_epochs: 1
    per_device_train_batch_size: 16
    learning_rate: 3.0e-5
  nli-first: {kind: choice, parent: ocnli, baseline: fixed, row: "fixed negatives, after OCNLI"}
