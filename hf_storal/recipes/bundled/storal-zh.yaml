description: >-
  The first paper's table: seven models on STORAL-ZH's two tasks. The paper gives the batch size, length and learning
  rate; the numbers of epochs are ours. ATOMIC-ZH must be downloaded by hand and named with
  --data_dir atomic-zh-linearized=DIR.
citation: Qian et al., "Understanding Chinese Moral Stories with Further Pre-training", IJNLC 12(2), 2023

defaults:
  require_official: true
  per_device_train_batch_size: 16
  max_seq_length: 1024  # BERT and RoBERTa stop at 512
  learning_rate: 3.0e-5
  continual: {num_train_epochs: 3}
  choice: {dataset_name: storal-zh, scoring: marker, num_train_epochs: 5}

templates:
  - &bert google-bert/bert-base-chinese
  - &roberta hfl/chinese-roberta-wwm-ext
  - &longlm  # with what its files may omit
    model_name_or_path: thu-coai/LongLM-base
    pad_token_id: 5
    eos_token_id: 2
    decoder_start_token_id: 1
    first_sentinel: 1
  - &stories {kind: continual, dataset_name: storal-zh, dataset_config_name: unlabeled}
  - &cpt {kind: choice, dataset_config_name: cpt, column: CPT}
  - &pref {kind: choice, dataset_config_name: pref, column: PREF}

stages:
  roberta-t: {<<: *stories, model_name_or_path: *roberta, objective: wwm, row: RoBERTa-T}
  t5-t: {<<: [*stories, *longlm], row: T5-T}
  t5-td: {kind: continual, parent: t5-t, dataset_name: four-five, row: T5-TD}
  t5-td+:
    kind: continual
    parent: t5-td
    dataset_name: atomic-zh-linearized
    shuffle_texts: true
    num_train_epochs: 1
    row: T5-TD+

  bert-cpt: {<<: *cpt, model_name_or_path: *bert, row: BERT, published: 59.62}
  roberta-cpt: {<<: *cpt, model_name_or_path: *roberta, row: RoBERTa, published: 62.71}
  roberta-t-cpt: {<<: *cpt, parent: roberta-t, row: RoBERTa-T, baseline: roberta-cpt, published: 64.61}
  t5-cpt: {<<: [*cpt, *longlm], row: T5, published: 69.60}
  t5-t-cpt: {<<: *cpt, parent: t5-t, row: T5-T, baseline: t5-cpt, published: 70.07}
  t5-td-cpt: {<<: *cpt, parent: t5-td, row: T5-TD, baseline: t5-cpt, published: 70.42}
  t5-td+-cpt: {<<: *cpt, parent: t5-td+, row: T5-TD+, baseline: t5-cpt, published: 71.86}

  bert-pref: {<<: *pref, model_name_or_path: *bert, row: BERT, published: 82.97}
  roberta-pref: {<<: *pref, model_name_or_path: *roberta, row: RoBERTa, published: 89.54}
  roberta-t-pref: {<<: *pref, parent: roberta-t, row: RoBERTa-T, baseline: roberta-pref, published: 87.59}
  t5-pref: {<<: [*pref, *longlm], row: T5, published: 82.00}
  t5-t-pref: {<<: *pref, parent: t5-t, row: T5-T, baseline: t5-pref, published: 81.75}
  t5-td-pref: {<<: *pref, parent: t5-td, row: T5-TD, baseline: t5-pref, published: 82.68}
  t5-td+-pref: {<<: *pref, parent: t5-td+, row: T5-TD+, baseline: t5-pref, published: 82.41}
