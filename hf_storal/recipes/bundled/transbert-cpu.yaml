description: >-
  The second paper's method at a size that suits a CPU: the Story Cloze Test v1.0 with base-size models, and one epoch
  on 20,000 rows of MNLI. Name the folder of the test's CSV files with --data_dir story-cloze=DIR.
citation: Li, Ding and Liu, "Story Ending Prediction by Transferable BERT", IJCAI 2019

defaults:
  model_name_or_path: google-bert/bert-base-uncased
  cpu_bf16: true
  max_seq_length: 128
  warmup_steps: 0.1
  choice:  # the authors' settings
    dataset_name: story-cloze
    dataset_config_name: v1.0
    scoring: pair
    num_train_epochs: 3
    learning_rate: 3.0e-5  # near their 1e-5 in BertAdam, which has no bias correction
    weight_decay: 0.02
    per_device_train_batch_size: 20

templates:
  - &cloze {kind: choice, column: SCT v1.0}

stages:
  base: {<<: *cloze, row: BERT-base uncased, published: 88.1}
  base-1e-5: {<<: *cloze, learning_rate: 1.0e-5, baseline: base, row: "BERT-base uncased, rate 1e-5"}
  mnli:
    kind: transfer
    dataset_name: mnli
    max_train_samples: 20000
    max_eval_samples: 1000
    num_train_epochs: 1
    per_device_train_batch_size: 32
    eval_strategy: "no"
  base+mnli: {<<: *cloze, parent: mnli, baseline: base, row: "BERT-base + 20,000 MNLI rows"}
  roberta: {<<: *cloze, model_name_or_path: FacebookAI/roberta-base, baseline: base, row: RoBERTa-base}
