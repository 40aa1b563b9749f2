description: >-
  What carries over between STORAL-EN and ePiC, and whether retrieval helps. Run it in a folder that holds data/.

defaults:
  scoring: embedding
  max_seq_length: 512
  learning_rate: 1.0e-4
  per_device_train_batch_size: 16
  num_train_epochs: 1
  warmup_steps: 0.1
  dropout: 0
  eval_strategy: "no"

templates:
  - &start {kind: choice, model_name_or_path: sentence-transformers/all-MiniLM-L6-v2}
  - &storal {test_file: data/storal-en/cpt/test.jsonl, column: STORAL-EN}
  - &epic {test_file: data/epic/test.jsonl, column: ePiC}
  - &untrained {num_train_epochs: 0, row: untrained}
  - &from-storal {train_file: data/storal-en/cpt/train.jsonl, row: trained on STORAL-EN}
  - &from-epic {train_file: data/epic/train.jsonl, row: trained on ePiC}

stages:
  untrained-storal: {<<: [*start, *untrained, *storal]}
  untrained-epic: {<<: [*start, *untrained, *epic]}
  storal: {<<: [*start, *from-storal, *storal], baseline: untrained-storal}
  storal-on-epic:
    {<<: *epic, kind: choice, parent: storal, num_train_epochs: 0, row: trained on STORAL-EN, baseline: untrained-epic}
  epic: {<<: [*start, *from-epic, *epic], baseline: untrained-epic}
  epic-on-storal:
    {<<: *storal, kind: choice, parent: epic, num_train_epochs: 0, row: trained on ePiC, baseline: untrained-storal}
  storal-retrieval:
    <<: [*start, *from-storal, *storal]
    retrieve: 10
    retriever: sentence-transformers/all-MiniLM-L6-v2
    row: trained on STORAL-EN, with retrieval
    baseline: storal
