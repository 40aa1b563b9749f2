description: >-
  Does a transfer stage help on the Story Cloze Test v1.0, over three seeds? Base-size models, plain, after 20,000 rows
  of MNLI, and after MNLI and SWAG in one stage. Name the folder of the test's CSV files with --data_dir story-cloze=DIR.
citation: Li, Ding and Liu, "Story Ending Prediction by Transferable BERT", IJCAI 2019
seeds: [1, 2, 3]

defaults:  # no cpu_bf16, so that seeds run on different processors share one precision
  model_name_or_path: google-bert/bert-base-uncased
  max_seq_length: 128
  warmup_steps: 0.1
  transfer:
    max_train_samples: 20000
    max_eval_samples: 1000
    num_train_epochs: 1
    per_device_train_batch_size: 32
    eval_strategy: "no"
  choice:  # as in transbert-cpu
    dataset_name: story-cloze
    dataset_config_name: v1.0
    scoring: pair
    num_train_epochs: 3
    learning_rate: 3.0e-5
    weight_decay: 0.02
    per_device_train_batch_size: 20

templates:
  - &cloze {kind: choice, column: SCT v1.0}

stages:
  base: {<<: *cloze, published: 88.1}
  mnli: {kind: transfer, dataset_name: mnli}
  base+mnli: {<<: *cloze, parent: mnli, baseline: base}
  mnli+swag: {kind: transfer, transfer_tasks: [mnli, swag], task_temperature: 2}
  base+mnli+swag: {<<: *cloze, parent: mnli+swag, baseline: base+mnli}
  roberta-mnli: {kind: transfer, dataset_name: mnli, model_name_or_path: FacebookAI/roberta-base, learning_rate: 2.0e-5}
  roberta+mnli: {<<: *cloze, parent: roberta-mnli, baseline: base+mnli}
