description: >-
  The best English settings found on a CPU: Flan-T5 with likelihood scoring, on STORAL-EN's two tasks.
  The stages cpt-base, cpt and pref are the models; the others are there to compare them with.

defaults:
  model_name_or_path: google/flan-t5-small
  dataset_name: storal-en
  cpu_bf16: true
  dropout: 0
  max_seq_length: 256
  per_device_train_batch_size: 8
  num_train_epochs: 1
  warmup_steps: 0.05
  eval_strategy: "no"

templates:
  - &cpt {kind: choice, dataset_config_name: cpt, column: CPT}
  - &pref {kind: choice, dataset_config_name: pref, column: PREF}
  - &likelihood {scoring: likelihood, learning_rate: 1.0e-4, row: likelihood}
  - &marker {scoring: marker, learning_rate: 3.0e-4, row: marker}
  - &base {model_name_or_path: google/flan-t5-base, use_peft: true, learning_rate: 5.0e-4}

stages:  # marker's length includes the candidates
  cpt: {<<: [*cpt, *likelihood], baseline: cpt-marker}
  cpt-marker: {<<: [*cpt, *marker], max_seq_length: 384}
  cpt-base: {<<: [*base, *cpt, *likelihood], row: "likelihood, flan-t5-base", baseline: cpt-base-marker}
  cpt-base-marker: {<<: [*base, *cpt, *marker], row: "marker, flan-t5-base", max_seq_length: 384}
  pref: {<<: *pref, scoring: likelihood, num_train_epochs: 0, row: "likelihood, untrained", baseline: pref-marker}
  pref-marker: {<<: [*pref, *marker], max_seq_length: 416}
