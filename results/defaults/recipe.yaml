description: >-
  The bundled blends, fitted on validation rows and scored once on each test set. Run it in a folder that holds data/;
  valid-150.jsonl is the first 150 rows of STORAL-EN's rebuilt validation file.

defaults:
  precision: bfloat16
  scores_dir: scores

templates:
  - &english
    kind: blend
    validation_file: [data/epic/valid.jsonl, data/storal-en/cpt/valid-150.jsonl]
  - &chinese
    kind: blend
    validation_file: [data/chengyu-zh/valid.jsonl, data/aesop-zh/cpt/valid.jsonl, data/aesop-zh/cpt/train.jsonl]
  - &default-en
    row: default
    members:
      - google/flan-t5-large:likelihood
      - google/flan-t5-large:options
      - sentence-transformers/all-mpnet-base-v2:embedding
      - overlap
  - &small-en {row: small, members: ["sentence-transformers/all-mpnet-base-v2:embedding", overlap]}
  - &default-zh
    row: default
    members:
      - google-bert/bert-base-chinese:likelihood
      - sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2:embedding
      - overlap
  - &small-zh {row: small, members: ["sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2:embedding", overlap]}
  - &epic {test_file: data/epic/test.jsonl, column: ePiC}
  - &storal {test_file: data/storal-en/cpt/test.jsonl, column: STORAL-EN}
  - &chengyu {test_file: data/chengyu-zh/test.jsonl, column: idioms}
  - &aesop {test_file: data/aesop-zh/cpt/test.jsonl, column: Aesop}

stages:
  default-epic: {<<: [*english, *default-en, *epic]}
  small-epic: {<<: [*english, *small-en, *epic], baseline: default-epic}
  default-storal: {<<: [*english, *default-en, *storal]}
  small-storal: {<<: [*english, *small-en, *storal], baseline: default-storal}
  default-chengyu: {<<: [*chinese, *default-zh, *chengyu]}
  small-chengyu: {<<: [*chinese, *small-zh, *chengyu], baseline: default-chengyu}
  default-aesop: {<<: [*chinese, *default-zh, *aesop]}
  small-aesop: {<<: [*chinese, *small-zh, *aesop], baseline: default-aesop}
