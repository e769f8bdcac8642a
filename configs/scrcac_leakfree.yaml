description: The six models of the SCRCAC paper's Table 7, from random rows to a new source
dataset:
  recipe: scrcac
  mix_tolerance: 0  # exact identity, as in the paper
protocols:
  random: {split: holdout, test_size: 0.3, repeats: 25, group: none}
  aggregated: {split: holdout, test_size: 0.3, repeats: 25, aggregate: true}
  grouped: {split: holdout, test_size: 0.3, repeats: 25}
  loso: {split: leave_one_out, group: source}
models:
  stack: {type: stack, base: [xgb_tuned, lgbm_tuned, cat_tuned, extra_trees]}
  xgb_tuned:
    type: xgboost
    note: &tuned uses the paper's settings, which were tuned on this data
    params:
      n_estimators: 695
      max_depth: 6
      learning_rate: 0.087
      subsample: 0.96
      colsample_bytree: 0.75
      min_child_weight: 7
      reg_alpha: 0.055
      reg_lambda: 0.032
      gamma: 0.005
  random_forest: {type: random_forest}
  extra_trees: {type: extra_trees}
  xgb_default: {type: xgboost}
  lgbm_default: {type: lightgbm}
  # Bases of the stack only. The paper's `subsample` and `bagging_temperature` change no prediction.
  lgbm_tuned:
    type: lightgbm
    show: false
    note: *tuned
    params:
      n_estimators: 770
      num_leaves: 45
      max_depth: 10
      learning_rate: 0.037
      subsample: 0.54
      colsample_bytree: 0.76
      min_child_samples: 7
      reg_alpha: 0.045
      reg_lambda: 0.049
  cat_tuned:
    type: catboost
    show: false
    note: *tuned
    params:
      iterations: 872
      depth: 5
      learning_rate: 0.05
      l2_leaf_reg: 0.027
      random_strength: 0.034
      bagging_temperature: 0.587
published:
  - where: Table 7
    protocol: random
    tolerance: 0.03  # seeds alone move a mean of 25 splits by about 0.015
    values: {stack: 0.793, xgb_tuned: 0.786, random_forest: 0.757, extra_trees: 0.760,
             xgb_default: 0.770, lgbm_default: 0.736}
  - where: Table 7
    protocol: aggregated
    tolerance: 0.03
    values: {stack: 0.710, xgb_tuned: 0.699, random_forest: 0.667, extra_trees: 0.644,
             xgb_default: 0.673, lgbm_default: 0.640}
    reason: The paper's splits are not known. All six models score higher on ours.
  - where: Table 7
    protocol: grouped
    tolerance: 0.03
    values: {stack: 0.596, xgb_tuned: 0.689}
    reason: The paper's stack appears to have had inner folds in file order, as in scrcac_protocols.
  - where: Section 5.3
    protocol: loso
    tolerance: 0.1  # resampling the sources moves a pooled score by more than this
    values: {stack: 0.14, xgb_tuned: 0.0}
  - where: Section 5.2
    table: protocols
    column: mixes_seen
    by: protocol
    label: test rows with a known mix
    tolerance: 0.02
    values: {random: 0.22}
    reason: The expectation is 0.226, as `concrete audit` shows. These 25 splits happen to hold more.
