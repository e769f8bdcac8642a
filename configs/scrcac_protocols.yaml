extends: scrcac_leakfree
description: The SCRCAC paper's Tables 8 and 9, its stratified split, and stacking folds in file order
protocols:
  stratified: {split: holdout, test_size: 0.3, repeats: 25, group: none, stratify: true}
  five_fold: {split: kfold, folds: 5, repeats: 5, group: none}
  ten_fold: {split: kfold, folds: 10, repeats: 3, group: none}
  ninety_ten: {split: holdout, test_size: 0.1, repeats: 25, group: none}
models:
  # What StackingRegressor(cv=5) does with the rows that a grouped or k-fold splitter hands it.
  stack_file_order:
    type: stack
    base: [xgb_tuned, lgbm_tuned, cat_tuned, extra_trees]
    params: {inner_folds: file_order}
comparisons: {shift: true}
variants:
  holdout:
    only: {models: [stack, xgb_tuned], protocols: [random, stratified]}
  file_order:
    only: {models: [stack, stack_file_order, xgb_tuned], protocols: [grouped]}
    comparisons: {diversity: true}
  kfold:
    only: {models: [stack_file_order, xgb_tuned], protocols: [five_fold, ten_fold]}
  kfold_both_stacks:  # two of the five repeats are enough to show the cause
    only: {models: [stack, stack_file_order, xgb_tuned], protocols: [five_fold]}
    protocols: {five_fold: {repeats: 2}}
  ninety_ten:
    only: {models: [stack], protocols: [ninety_ten]}
    train_r2: true
published:
  - {where: Table 7, variant: file_order, tolerance: 0.03, values: {stack_file_order: 0.596}}
  - &table8 {where: Table 8, protocol: random, tolerance: 0.03, values: {stack: 0.793, xgb_tuned: 0.786}}
  - {<<: *table8, variant: kfold, protocol: five_fold, values: {stack_file_order: 0.755, xgb_tuned: 0.805}}
  - {<<: *table8, variant: kfold, protocol: ten_fold, values: {stack_file_order: 0.779, xgb_tuned: 0.827}}
  - {where: Section 5.4, protocol: stratified, tolerance: 0.03, values: {stack: 0.798}}
  - where: Section 5.4
    table: shift
    column: mean
    by: protocol
    label: Kolmogorov-Smirnov distance
    tolerance: 0.015
    values: {random: 0.083, stratified: 0.052}
  - &table9 {where: Table 9, variant: ninety_ten, tolerance: 0.03, values: {stack: 0.844}}
  - {<<: *table9, column: max, values: {stack: 0.911}}
  - {<<: *table9, metric: train_r2, tolerance: 0.01, values: {stack: 0.990}}
  - where: Table 9
    variant: ninety_ten
    label: R², reference split
    quoted: true
    reason: The paper does not say which rows its reference split holds; the mean of 25 is shown.
    values: {stack: 0.859}
  - &abood
    where: Table 9
    variant: ninety_ten
    quoted: true
    reason: The paper quotes these from Abood et al., for another model on one split.
    values: {BO-GBRT: 0.868}
  - {<<: *abood, metric: train_r2, values: {BO-GBRT: 0.989}}
  - where: Section 5.2
    variant: ninety_ten
    table: protocols
    column: mixes_seen
    by: protocol
    label: test rows with a known mix
    tolerance: 0.02
    values: {ninety_ten: 0.28}
