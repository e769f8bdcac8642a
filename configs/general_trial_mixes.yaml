# Needs every public table, including your own copy of rac_fan. Selected trial mixes and 28-day strength from
# a 7-day result are not protocols; `make bench CASES=general` measures them.
extends: auto_trial_mixes
description: How many trial mixes a new laboratory needs, for the general model and for retrained XGBoost
only:
  models: [general, xgb_tuned]
protocols:
  trials: {folds: 4}
models:
  general:
    type: general
    params: {retrain_folds: 4}
    note: was retrained without each tested source and its copies in other compilations
