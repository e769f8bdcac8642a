extends: scrcac_leakfree
description: The SCRCAC paper's fixed settings against tuning inside each of five splits
protocols:
  random: {repeats: 5}
only:
  models: [stack, stack_retuned]
  protocols: [random]
models:
  stack_retuned: {type: stack, base: [xgb_retuned, lgbm_retuned, cat_retuned, extra_trees]}
  xgb_retuned: {type: xgboost, tune: true}
  lgbm_retuned: {type: lightgbm, tune: true}
  cat_retuned: {type: catboost, tune: true}
tuning: {method: tpe, trials: 10, folds: 3}
comparisons: {reference: stack}
published:
  - where: Section 4.3
    tolerance: 0.05  # a mean of five splits has a standard error of about 0.017, on either side
    values: {stack: 0.801, stack_retuned: 0.800}
