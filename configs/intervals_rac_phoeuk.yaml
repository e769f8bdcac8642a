description: Coverage and width of 90% intervals for a new mix, a new lab, and a lab after three trial mixes
dataset: rac_phoeuk
protocols:
  new_mix: {split: kfold, folds: 5}
  new_lab: {split: kfold, folds: 5, group: source}
  trials: {split: trial_mixes, folds: 5, reveal: [3]}
models:
  auto: {type: auto}
  lightgbm: {type: lightgbm}
metric: rmse
intervals: {levels: [0.9]}
