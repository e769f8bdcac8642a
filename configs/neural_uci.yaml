description: A physics-informed network and four augmentations on Yeh's table, which names no sources
dataset: uci
consistency: true
protocols:
  grouped: {split: kfold, folds: 5, repeats: 2}
models:
  pinn: {type: pinn}
  plain: {type: pinn, params: {physics: 0}}
  xgboost: {type: xgboost, params: {n_estimators: 300, learning_rate: 0.05, max_depth: 4, subsample: 0.8}}
  monotone:
    type: xgboost
    params: {n_estimators: 300, learning_rate: 0.05, max_depth: 4, subsample: 0.8, monotone: true}
  auto: {type: auto, params: {use_source: false}}  # the others do not see the source either
comparisons: {reference: pinn}
variants:
  none: {}
  jitter: {prepare: {augment: jitter}, only: &augmented {models: [plain, xgboost]}}
  gan: {prepare: {augment: gan}, only: *augmented}
  lsgan: {prepare: {augment: lsgan}, only: *augmented}
  wgan_gp: {prepare: {augment: wgan_gp}, only: *augmented}
