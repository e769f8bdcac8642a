description: A first run on the bundled data, with a random split beside a leak-free one
dataset: uci
protocols:
  random: {split: holdout, test_size: 0.3, repeats: 10, group: none}
  grouped: {split: holdout, test_size: 0.3, repeats: 10}
models:
  linear: {type: linear}
  extra_trees: {type: extra_trees}
  xgboost: {type: xgboost}
  lightgbm: {type: lightgbm}
  stack: {type: stack, base: [extra_trees, xgboost, lightgbm]}
