extends: auto_rac
description: How many trial mixes a new laboratory needs, for auto and for retrained XGBoost
only:
  models: [auto, xgb_tuned]
  protocols: [trials]
protocols:
  trials: {split: trial_mixes, folds: 10, repeats: 3, reveal: [0, 1, 2, 3, 5]}  # one draw of trials is noisy
comparisons: {reference: xgb_tuned}
