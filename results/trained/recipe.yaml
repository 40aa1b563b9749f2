description: >-
  The best trained blends that two cores can make. Run it in a folder that holds data/, after results/transfer/recipe.yaml;
  valid-150.jsonl is the first 150 rows of STORAL-EN's rebuilt validation file.

defaults:
  choice: {num_train_epochs: 1, warmup_steps: 0.1, dropout: 0, eval_strategy: "no"}
  blend: {precision: float32, scores_dir: scores}

stages:
  bilingual:
    kind: choice
    model_name_or_path: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    scoring: embedding
    train_file:
      - data/chengyu-zh/train.jsonl
      - data/aesop-zh/cpt/train.jsonl
      - data/epic/train.jsonl
      - data/storal-en/cpt/train.jsonl
    train_weights: [1, 1, 0.15, 0.1]
    validation_file: &chinese [data/chengyu-zh/valid.jsonl, data/aesop-zh/cpt/valid.jsonl]
    max_seq_length: 512
    learning_rate: 1.0e-4
    per_device_train_batch_size: 16
    column: Chinese, validation
  blend-aesop:
    kind: blend
    members: [bilingual, "google-bert/bert-base-chinese:likelihood", overlap]
    validation_file: *chinese
    test_file: data/aesop-zh/cpt/test.jsonl
    row: trained blend
    column: Aesop
  mpnet:
    kind: choice
    model_name_or_path: sentence-transformers/all-mpnet-base-v2
    scoring: embedding
    train_file: data/storal-en/cpt/train.jsonl
    max_seq_length: 384
    learning_rate: 4.0e-5
    max_steps: 40
    per_device_train_batch_size: 16
    column: STORAL-EN
  blend-storal:
    kind: blend
    members: [mpnet, runs/transfer/storal, "google/flan-t5-base:likelihood", overlap]
    validation_file: data/storal-en/cpt/valid-150.jsonl
    test_file: data/storal-en/cpt/test.jsonl
    row: trained blend
    column: STORAL-EN
