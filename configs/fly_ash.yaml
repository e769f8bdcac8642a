description: The fly ash paper's eight models, with error bands and 10-fold scores
dataset: fly_ash
protocols:
  random: {split: holdout, test_size: 0.2, repeats: 10, group: none}  # the paper draws one such split
  ten_fold: {split: kfold, folds: 10, group: none, shuffle: false}  # shuffled folds are further from it
  grouped: {split: holdout, test_size: 0.2, repeats: 10}
models:  # the sizes of Table 5, and the paper's learning rate
  tree: {type: decision_tree}
  tree_bagging: {type: bagging, params: {n_estimators: 20}}
  tree_adaboost: {type: adaboost, params: {n_estimators: 130, learning_rate: 0.9, max_depth: null}}
  mlp: {type: mlp, params: {hidden_layer_sizes: [8, 8], alpha: 1.0, max_iter: 100, networks: 1}}
  mlp_bagging: {type: bagging, base: mlp, params: {n_estimators: 20}}
  mlp_adaboost: {type: adaboost, base: mlp, params: {n_estimators: 40, learning_rate: 0.9}}
  random_forest: {type: random_forest, params: {n_estimators: 130}}
  gradient_boosting: {type: gradient_boosting, params: {n_estimators: 50, learning_rate: 0.9}}
comparisons:
  error_bands: [10, 15, 20]
analyses:
  protocol: random
  data: [correlations, histograms, scatter, density]
# The paper's scores come from one split of 94 rows, whose R² has an sd of 0.02 to 0.03 across splits.
published:
  - &table5
    where: Table 5
    protocol: random
    tolerance: 0.06
    values: {tree: 0.80, tree_bagging: 0.87, tree_adaboost: 0.89, random_forest: 0.89, gradient_boosting: 0.84}
  - <<: *table5
    values: {mlp: 0.77, mlp_bagging: 0.83, mlp_adaboost: 0.80}
    reason: &network The paper does not give its network's settings. Ours scales its inputs and target.
  - &errors
    where: Tables 6-9
    protocol: random
    metric: mae
    tolerance: 0.8
    values: {tree: 4.41, tree_bagging: 3.54, tree_adaboost: 2.96, random_forest: 2.89, gradient_boosting: 3.59}
  - {<<: *errors, values: {mlp: 5.24, mlp_bagging: 3.94, mlp_adaboost: 4.42}, reason: *network}
  - &bands
    where: Tables 6-9
    protocol: random
    table: error_bands
    column: share
    match: {band: below 10}
    label: share of errors below 10 MPa
    tolerance: 0.05
    values: {tree: 0.8936, tree_bagging: 0.9574, tree_adaboost: 0.9574, random_forest: 0.968,
             gradient_boosting: 0.9361}
  - {<<: *bands, values: {mlp: 0.8085, mlp_bagging: 0.9255, mlp_adaboost: 0.9468}, reason: *network}
  # Means of the ten folds that the paper lists.
  - &folds
    where: Tables 10 and 12
    protocol: ten_fold
    metric: mae
    tolerance: 1.0
    reason: The paper does not say how its folds were drawn.
    values: {tree_bagging: 6.09, tree_adaboost: 5.56, random_forest: 4.98, gradient_boosting: 6.47}
  - <<: *folds
    metric: rmse
    tolerance: 1.2
    values: {tree_bagging: 8.28, tree_adaboost: 7.17, random_forest: 6.55, gradient_boosting: 9.07}
  - <<: *folds
    metric: msle
    label: MSLE, printed as RMSLE
    tolerance: 0.025
    values: {tree_bagging: 0.090, tree_adaboost: 0.069, random_forest: 0.066, gradient_boosting: 0.091}
  - where: Table 4
    table: statistics
    by: column
    column: mean
    tolerance: 0.02
    values: {cement: 298.08, fly_ash: 62.59, water: 181.88, superplasticizer: 5.02, coarse_aggregate: 1004.04,
             fine_aggregate: 793.17, age: 47.84, strength: 31.60}
