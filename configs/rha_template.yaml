# The paper's 500 tests are not public. To run this on your own, save them as rha.csv in the directory that
# CONCRETE_DATA names, or use --set dataset.path=FILE. For an external set, see rha_on_uci.yaml.
description: The rice husk ash paper's twelve models and pipeline, for your own 28-day tests
dataset:
  file: rha.csv
  target: CS
  constituents: {C: cement, RHA: rice_husk_ash, W: water, SP: superplasticizer, FA: fine, CA: coarse}
features: [C, RHA, W, SP, FA, CA, water_binder]
prepare:
  outliers: {method: iqr}
  select: aic
protocols:
  holdout: {split: holdout, test_size: 0.2, repeats: 1, group: none}
  five_fold: {split: kfold, folds: 5, group: none}
  grouped: {split: kfold, folds: 5}
# The paper does not give its grids. These are small, to keep the study to a few minutes.
tuning: {method: grid, trials: 9, folds: 3}
models:
  svr: {type: svr, space: &kernel {C: [1, 10, 100], gamma: [0.03, 0.1, 0.3]}}
  nu_svr: {type: nu_svr, space: *kernel}
  gaussian_process: {type: gaussian_process, space: {kernel: [matern, rbf]}}
  ann: {type: mlp, params: {activation: tanh, networks: 1}, space: {hidden_layer_sizes: [[9], [32]]}}
  mlp: {type: mlp, params: {hidden_layer_sizes: [32, 16], networks: 1}, space: {alpha: [0.3, 3.0]}}
  decision_tree: {type: decision_tree, space: {max_depth: [4, 8, 16], min_samples_leaf: [1, 3, 8]}}
  random_forest: {type: random_forest, space: &forest {max_features: [0.5, 1.0]}}
  extra_trees: {type: extra_trees, space: *forest}
  gradient_boosting: {type: gradient_boosting, space: &boosting {n_estimators: [100, 300], max_depth: [3, 5]}}
  hist_boosting: {type: hist_gradient_boosting, space: {min_samples_leaf: [5, 20]}}
  xgboost: {type: xgboost, params: {learning_rate: 0.1}, space: *boosting}
  voting: {type: voting, base: [random_forest, gradient_boosting, svr]}
metric: pearson_r2  # what the paper calls R²
comparisons:
  ranking: [pearson_r2, mape, rmse, vaf, a20]
variants:
  paper:  # cleans and selects before splitting
    prepare: {whole_table: true}
    only: {protocols: [holdout, five_fold]}
  leak_free:
    only: {protocols: [grouped]}
    analyses:
      models: [svr, nu_svr, gaussian_process]
      splits: 2
      data: [associations, correlations, violins, boxes]
      shap: true
      replacements: true
  band:  # the paper's 95% band, beside a prediction interval
    only: {models: [svr], protocols: [grouped]}
    intervals: {levels: [0.95], methods: [bootstrap, conformal], resamples: 50}
published:
  - &table4
    where: Table 4
    protocol: holdout
    quoted: true
    reason: The paper's own tests are not public, so its figures cannot be checked.
    values: {svr: 0.9647}
  - {<<: *table4, metric: rmse, values: {svr: 2.85}}
  - {<<: *table4, metric: vaf, values: {svr: 98.2}}
  - {<<: *table4, metric: a20, values: {svr: 0.96, gaussian_process: 0.97, mlp: 0.97, decision_tree: 0.64}}
