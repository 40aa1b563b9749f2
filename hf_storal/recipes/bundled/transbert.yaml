description: >-
  The second paper's tables: a supervised transfer task, then the Story Cloze Test. Request the test's CSV files from
  its authors, and name their folder with --data_dir story-cloze=DIR.
citation: Li, Ding and Liu, "Story Ending Prediction by Transferable BERT", IJCAI 2019

defaults:
  model_name_or_path: google-bert/bert-base-uncased
  require_official: true
  num_train_epochs: 3
  max_seq_length: 128
  warmup_steps: 0.1
  transfer: {learning_rate: 5.0e-5, per_device_train_batch_size: 32}
  choice:
    dataset_name: story-cloze
    dataset_config_name: v1.0
    scoring: pair
    learning_rate: 3.0e-5  # near the authors' 1e-5 in BertAdam, which has no bias correction
    weight_decay: 0.02
    per_device_train_batch_size: 20

templates:
  - &plain {kind: choice, column: SCT v1.0}
  - &after {<<: *plain, baseline: base}
  - &large google-bert/bert-large-cased

stages:
  # Backbones
  base: {<<: *plain, row: BERT-base uncased, published: 88.1}
  multilingual-uncased:
    {<<: *plain, model_name_or_path: google-bert/bert-base-multilingual-uncased, row: BERT multilingual uncased, published: 75.9}
  multilingual-cased:
    {<<: *plain, model_name_or_path: google-bert/bert-base-multilingual-cased, row: BERT multilingual cased, published: 80.2}
  base-cased:
    {<<: *plain, model_name_or_path: google-bert/bert-base-cased, row: BERT-base cased, published: 87.4}
  large-uncased:
    {<<: *plain, model_name_or_path: google-bert/bert-large-uncased, row: BERT-large uncased, published: 89.2}
  large: {<<: *plain, model_name_or_path: *large, row: BERT-large cased, published: 90.0}

  # Transfer tasks
  snli: {kind: transfer, dataset_name: snli}
  base+snli: {<<: *after, parent: snli, row: BERT-base + SNLI, published: 85.9}
  imdb: {kind: transfer, dataset_name: imdb}
  base+imdb: {<<: *after, parent: imdb, row: BERT-base + IMDB, published: 87.6}
  swag: {kind: transfer, dataset_name: swag}
  base+swag: {<<: *after, parent: swag, row: BERT-base + SWAG, published: 88.6}
  sentiment140: {kind: transfer, dataset_name: sentiment140}
  base+sentiment140: {<<: *after, parent: sentiment140, row: BERT-base + Twitter, published: 88.7}
  mc-nli: {kind: transfer, dataset_name: mc-nli}
  base+mc-nli: {<<: *after, parent: mc-nli, row: BERT-base + MC-MNLI, published: 89.5}
  mnli: {kind: transfer, dataset_name: mnli}
  base+mnli: {<<: *after, parent: mnli, row: BERT-base + MNLI, published: 90.6}
  large-mnli: {kind: transfer, dataset_name: mnli, model_name_or_path: *large}
  large+mnli: {<<: *plain, parent: large-mnli, baseline: large, row: BERT-large + MNLI, published: 91.8}
  # The blind test has no labels, so this writes test_answers.csv. The paper reports 90.3.
  large+mnli-v15: {kind: choice, parent: large-mnli, dataset_config_name: v1.5, row: BERT-large + MNLI, column: SCT v1.5}

  # Which sentences of the story are kept
  base-ending: {<<: *after, context_sentences: "none", row: "BERT-base, ending only", published: 77.9}
  base+mnli-ending:
    {<<: *plain, parent: mnli, baseline: base-ending, context_sentences: "none", row: "BERT-base + MNLI, ending only", published: 78.3}
  base-s4: {<<: *after, context_sentences: "4", row: "BERT-base, sentence 4", published: 86.4}
  base+mnli-s4:
    {<<: *plain, parent: mnli, baseline: base-s4, context_sentences: "4", row: "BERT-base + MNLI, sentence 4", published: 88.5}
  base-s3-4: {<<: *after, context_sentences: "3-4", row: "BERT-base, sentences 3-4", published: 87.4}
  base+mnli-s3-4:
    {<<: *plain, parent: mnli, baseline: base-s3-4, context_sentences: "3-4", row: "BERT-base + MNLI, sentences 3-4", published: 88.7}
  base-s2-4: {<<: *after, context_sentences: "2-4", row: "BERT-base, sentences 2-4", published: 87.7}
  base+mnli-s2-4:
    {<<: *plain, parent: mnli, baseline: base-s2-4, context_sentences: "2-4", row: "BERT-base + MNLI, sentences 2-4", published: 88.6}

  # Which NLI classes are kept
  mnli-no-contradiction: {kind: transfer, dataset_name: mnli, nli_classes: [entailment, neutral]}
  base+mnli-no-contradiction:
    {<<: *after, parent: mnli-no-contradiction, row: BERT-base + MNLI without contradiction, published: 86.2}
  mnli-no-entailment: {kind: transfer, dataset_name: mnli, nli_classes: [neutral, contradiction]}
  base+mnli-no-entailment:
    {<<: *after, parent: mnli-no-entailment, row: BERT-base + MNLI without entailment, published: 88.8}
  mnli-no-neutral: {kind: transfer, dataset_name: mnli, nli_classes: [entailment, contradiction]}
  base+mnli-no-neutral:
    {<<: *after, parent: mnli-no-neutral, row: BERT-base + MNLI without neutral, published: 89.2}
  mnli-alone: {<<: *after, parent: mnli, scoring: nli, num_train_epochs: 0, row: MNLI model alone, published: 63.4}
