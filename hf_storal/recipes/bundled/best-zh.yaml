description: >-
  The best Chinese settings found on a CPU: bert-base-chinese with likelihood scoring. They were chosen on 202 fables,
  and not on STORAL-ZH. The stages cpt and pref are the models; the others are there to compare them with.

defaults:
  model_name_or_path: google-bert/bert-base-chinese
  dataset_name: storal-zh
  cpu_bf16: true
  dropout: 0
  max_seq_length: 256
  per_device_train_batch_size: 8
  learning_rate: 2.0e-5
  num_train_epochs: 2
  warmup_steps: 0.1
  eval_strategy: "no"

templates:
  - &cpt {kind: choice, dataset_config_name: cpt, column: CPT}
  - &pref {kind: choice, dataset_config_name: pref, column: PREF}
  - &untrained {scoring: likelihood, num_train_epochs: 0, row: "likelihood, untrained"}
  - &marker {scoring: marker, row: marker}

stages:
  cpt: {<<: *cpt, scoring: likelihood, row: likelihood, baseline: cpt-marker}
  cpt-untrained: {<<: [*cpt, *untrained], baseline: cpt-marker}
  cpt-marker: {<<: [*cpt, *marker]}
  pref: {<<: [*pref, *untrained], baseline: pref-marker}
  pref-marker: {<<: [*pref, *marker]}
