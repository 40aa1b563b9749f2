description: >-
  Written morals and stories, beside their controls. Run it in a folder that holds data/.

defaults:
  task: st2mo
  train_file: data/storal-en/pairs/train.jsonl
  judge: sentence-transformers/all-MiniLM-L6-v2:embedding
  max_seq_length: 384
  per_device_train_batch_size: 8
  num_train_epochs: 1
  warmup_steps: 0.05
  dropout: 0
  eval_strategy: "no"

templates:
  - &flan {kind: generation, model_name_or_path: google/flan-t5-small}
  - &trained {kind: generation, parent: sampled, num_train_epochs: 0}
  - &validation {validation_file: data/storal-en/pairs/valid.jsonl, max_eval_samples: 100, column: "ST2MO, validation"}
  - &test {test_file: data/storal-en/pairs/test.jsonl}

stages:
  sampled: {<<: [*flan, *validation], row: "flan-t5-small, sampled"}
  greedy: {<<: [*trained, *validation], temperature: 0, row: "flan-t5-small, greedy"}
  ranked: {<<: [*trained, *validation], num_samples: 6, row: "flan-t5-small, best of six"}
  default:
    <<: *test
    kind: generation
    model_name_or_path: HuggingFaceTB/SmolLM2-360M-Instruct
    num_train_epochs: 0
    num_samples: 6
    max_eval_samples: 100
    row: default
    column: ST2MO, 100 rows
  st2mo-100:
    <<: [*trained, *test]
    num_samples: 6
    max_eval_samples: 100
    row: flan-t5-small
    column: ST2MO, 100 rows
    baseline: default
  st2mo: {<<: [*trained, *test], num_samples: 6, row: flan-t5-small, column: ST2MO}
  mo2st:
    <<: [*flan, *test]
    task: mo2st
    max_steps: 40
    max_target_length: 256
    max_eval_samples: 50
    row: flan-t5-small
    column: MO2ST
  chinese:
    kind: generation
    model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
    train_file: data/aesop-zh/pairs/train.jsonl
    test_file: data/aesop-zh/pairs/test.jsonl
    judge: overlap
    max_seq_length: 256
    max_eval_samples: 50
    learning_rate: 1.0e-4
    row: SmolLM2-135M
    column: ST2MO, Chinese Aesop
