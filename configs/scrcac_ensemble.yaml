extends: scrcac_leakfree
description: The SCRCAC paper's stack against its parts (Tables 3, 6, 10 and 11, significance, figures)
only:
  protocols: [random, grouped]
models:
  lgbm_tuned: {show: true}
  cat_tuned: {show: true}
comparisons: {reference: stack, ablation: true, diversity: true}
published:
  - &table6 {where: Table 6, protocol: random, tolerance: 0.03, values: {stack: 0.793}}
  - {<<: *table6, metric: rmse, tolerance: 0.4, values: {stack: 6.21}}
  - {<<: *table6, metric: mse, tolerance: 5, values: {stack: 38.8}}
  - {<<: *table6, where: Section 5.1, metric: mae, tolerance: 0.3, values: {stack: 4.06}}
  - {<<: *table6, where: Section 5.6, metric: a20, values: {stack: 0.87}}
  - &reference_study
    where: Table 6
    protocol: random
    quoted: true
    reason: The paper quotes these from Jagadesh et al., who used one split.
    values: {random_forest: 0.7249, extra_trees: 0.7474, lgbm_default: 0.7437, xgb_default: 0.7635}
  - <<: *reference_study
    metric: rmse
    values: {random_forest: 7.34, extra_trees: 7.03, lgbm_default: 7.08, xgb_default: 6.80}
  - <<: *reference_study
    metric: mse
    values: {random_forest: 53.80, extra_trees: 49.40, lgbm_default: 50.13, xgb_default: 46.26}
  - where: Table 10
    protocol: random
    table: ablation
    by: without
    label: R² of the stack without it
    tolerance: 0.03
    values: {xgb_tuned: 0.7945, lgbm_tuned: 0.7919, cat_tuned: 0.7941, extra_trees: 0.7958}
  - where: Table 11
    protocol: random
    tolerance: 0.03
    values: {xgb_tuned: 0.7877, lgbm_tuned: 0.7932, cat_tuned: 0.7879, extra_trees: 0.7600}
  - where: Table 11
    protocol: random
    table: weights
    by: base
    column: mean
    label: meta-weight
    tolerance: 0.15
    values: {xgb_tuned: -0.295, lgbm_tuned: 0.275, cat_tuned: -0.053, extra_trees: 0.919}
    reason: Inner folds in file order give weights like the paper's; see scrcac_protocols.
  - where: Section 5.10
    protocol: random
    table: diversity
    column: mean_correlation
    label: correlation of errors
    tolerance: 0.03
    values: {stack: 0.92}
  - &wins
    where: Section 5.9
    protocol: random
    table: comparisons
    column: losses
    label: splits won by the stack
    tolerance: 4  # twice the binomial sd of 19 in 25
    reason: The lead is smaller than the effect of library versions; with XGBoost 3.2 it was 17 splits, p = 0.005.
    values: {xgb_tuned: 19}
  - {<<: *wins, column: wilcoxon_p, label: Wilcoxon p, tolerance: 0.04, values: {xgb_tuned: 0.01}}
  - <<: *wins
    column: wilcoxon_p
    label: Wilcoxon p, below 0.001
    tolerance: 0.001
    values: {random_forest: 0, extra_trees: 0, xgb_default: 0, lgbm_default: 0}
  - &table3
    where: Table 3
    table: statistics
    by: column
    column: mean
    tolerance: 0.01
    values: {Cement (Kg/m3): 362.22, Water (Kg/m3): 183.72, FA(Kg/m3): 684.09, RFA(Kg/m3): 157.91,
             CA(kg/m3): 426.75, RCA (Kg/m3): 334.46, MA(Kg/m3): 153.74, CHA(Kg/m3): 6.05, fck (MPa): 43.62}
  - <<: *table3
    column: std
    values: {Cement (Kg/m3): 107.94, Water (Kg/m3): 26.98, FA(Kg/m3): 295.08, RFA(Kg/m3): 268.91,
             CA(kg/m3): 332.45, RCA (Kg/m3): 323.59, MA(Kg/m3): 109.58, CHA(Kg/m3): 14.62, fck (MPa): 13.77}
  - {<<: *table3, column: min, values: {fck (MPa): 7.17}}
  - {<<: *table3, column: max, values: {fck (MPa): 81.9, CHA(Kg/m3): 320}}
analyses:
  models: [stack]
  protocol: random
  data: [associations, correlations, histograms]
  importance: true
  partial_dependence: true
  replacements: true
