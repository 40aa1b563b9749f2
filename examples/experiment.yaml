description: Does pre-training on my stories help, at the best learning rate?
seeds: [1, 2, 3]
defaults:
  model_name_or_path: google-t5/t5-small
  train_file: pairs.csv
  task: cpt
  num_train_epochs: 1
grid: {learning_rate: [1.0e-4, 3.0e-4]}
stages:
  plain: {kind: choice}
  stories: {kind: continual, learning_rate: 1.0e-4}
  after: {kind: choice, parent: stories, baseline: plain}
