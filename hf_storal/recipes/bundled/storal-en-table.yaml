description: >-
  The English CPT column of STORAL's table. The stories and splits are STORAL's, and the wrong candidates are drawn by
  its rule, from other LDA topics: the same rule, not the same rows. On its own rows, its best model, RA-T5, gets 67.42%
  and people 96%. The paper gives the batch size, length and learning rate; the numbers of epochs are ours.
citation: STORAL, by Guan, Liu and Huang, NAACL 2022, Table 6

defaults:
  dataset_name: storal-en
  per_device_train_batch_size: 16
  max_seq_length: 1024  # BERT and RoBERTa stop at 512
  learning_rate: 3.0e-5
  cpu_bf16: true
  save_steps: 20  # an epoch has 67, and takes a CPU many minutes
  continual: {dataset_config_name: unlabeled, num_train_epochs: 3}
  choice:  # the epoch that validates best is kept
    dataset_config_name: cpt
    negatives: lda
    scoring: marker
    num_train_epochs: 5
    column: CPT

templates:
  - &roberta {model_name_or_path: FacebookAI/roberta-base}
  - &roberta-cpt {kind: choice, dropout: 0}  # its usual rate with marker, stated so that records show it
  - &t5 {model_name_or_path: google-t5/t5-base}
  - &t5-cpt {kind: choice, scoring: marker_decoder}  # as in STORAL's code

stages:  # the first two suit a CPU
  bert: {kind: choice, model_name_or_path: google-bert/bert-base-uncased, row: BERT, published: 51.97}
  roberta: {<<: [*roberta-cpt, *roberta], row: RoBERTa, baseline: bert, published: 54.78}

  roberta-stories: {<<: *roberta, kind: continual, row: RoBERTa-Post}
  roberta-post: {<<: *roberta-cpt, parent: roberta-stories, row: RoBERTa-Post, baseline: roberta, published: 51.40}
  ra-roberta: {<<: [*roberta-cpt, *roberta], retrieve: 10, row: RA-RoBERTa, baseline: roberta, published: 60.96}
  t5: {<<: [*t5-cpt, *t5], row: T5, published: 58.99}
  t5-stories: {<<: *t5, kind: continual, row: T5-Post}
  t5-post: {<<: *t5-cpt, parent: t5-stories, row: T5-Post, baseline: t5, published: 62.64}
  ra-t5: {<<: [*t5-cpt, *t5], retrieve: 10, row: RA-T5, baseline: t5, published: 67.42}
