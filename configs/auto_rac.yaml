extends: scrcac_leakfree
description: auto against the SCRCAC paper's stack on new sources of recycled aggregate concrete
dataset: rac_phoeuk
only:
  models: [auto, stack, xgb_tuned]
  protocols: [new_source]
protocols:
  new_source: {split: kfold, folds: 10, group: source}
models:
  auto: {type: auto}
metric: rmse
comparisons: {reference: stack}
