description: What intervals from random folds, and the bootstrap band, really cover
dataset: scrcac
protocols:
  new_mix: {split: kfold, folds: 5}
  new_lab: {split: kfold, folds: 5, group: source}
models:
  lightgbm: {type: lightgbm}
metric: rmse
intervals: {methods: [conformal, random_folds, bootstrap], resamples: 50}
variants:
  scrcac: {}
  rac_phoeuk: {dataset: rac_phoeuk}
