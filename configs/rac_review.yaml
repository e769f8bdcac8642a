description: The RAC review's nine models and CatBoost, at their defaults, on four properties
dataset: rac_fan
protocols:
  random: {split: holdout, test_size: 0.2, repeats: 10, group: none}  # the review draws one such split
  five_fold: {split: kfold, folds: 5, group: none}
  grouped: {split: kfold, folds: 5}
  by_source: {split: kfold, folds: 5, group: source}
models:
  linear: {type: linear}
  lasso: {type: lasso}
  ridge: {type: ridge}
  svr: {type: svr}
  decision_tree: {type: decision_tree}
  random_forest: {type: random_forest}
  gradient_boosting: {type: gradient_boosting}
  adaboost: {type: adaboost}
  xgboost: {type: xgboost}
  catboost: {type: catboost}
variants:
  compressive:
    analyses: {models: [xgboost], protocol: random, data: [correlations], shap: true}
  splitting: {dataset: {target: STS}}
  flexural: {dataset: {target: FS}}
  modulus: {dataset: {target: EM}}
published:
  - where: Section 3.8
    variant: compressive
    protocol: random
    tolerance: 0.05  # for one split
    values: {xgboost: 0.8614}
    reason: The review has 955 rows, and this copy 980.
  - &tensile
    where: Section 3.8
    variant: splitting
    protocol: random
    tolerance: 0.1
    values: {xgboost: 0.7550}
    reason: The review gives one figure for both tensile properties, and this copy's two columns look swapped.
  - {<<: *tensile, variant: flexural}
