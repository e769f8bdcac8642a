description: The GGBFS paper's polynomial against an SVM and a linear fit
dataset:
  recipe: ggbfs
  corrections:
    - &rca {row: 114, column: RCA%, value: 50, reason: the paper's Tables 1 and 3 have 50 where this copy has 40}
    - {<<: *rca, row: 115}
    - {<<: *rca, row: 116}
    - {<<: *rca, row: 117}
    - {<<: *rca, row: 118}
    - {<<: *rca, row: 119}
    - {<<: *rca, row: 120}
    - {<<: *rca, row: 121}
    - {<<: *rca, row: 122}
    - {<<: *rca, row: 123}
    - {<<: *rca, row: 124}
    - {<<: *rca, row: 125}
prepare:
  derived: {W/C: "`W/B` / (1 - `GGBFS%` / 100)"}
features: [W/C, RCA%, GGBFS%, Sp, Age]
protocols:
  paper_test:  # the rows of Table 3
    split: fixed
    group: none
    test_rows: [5, 14, 22, 25, 39, 40, 50, 52, 64, 65, 68, 71, 72, 77, 83, 84, 88, 95, 100, 101,
                116, 117, 120, 121, 122]
  five_fold: {split: kfold, folds: 5, group: none, within: paper_test}
  stratified: {split: holdout, test_size: 0.2, repeats: 25, group: none, stratify: true}
  grouped: {split: holdout, test_size: 0.2, repeats: 25, stratify: true}
  loso: {split: leave_one_out, group: source}
  external: {split: external, dataset: ggbfs_external}
models:
  polynomial: {type: polynomial}
  svm: {type: svr}
  linear: {type: linear}
analyses:
  models: [polynomial]
  protocol: five_fold
  data: [histograms]
# The mean R² of five folds of 20 rows has a standard error of about 0.05.
published:
  - &table2
    where: Table 2
    protocol: five_fold
    tolerance: 0.1
    values: {polynomial: 0.818}
    reason: The paper accepts terms by their test error, and ours by inner folds.
  - {<<: *table2, column: median, values: {polynomial: 0.835}}
  - {<<: *table2, metric: rmse, tolerance: 0.8, values: {polynomial: 4.659}}
  - &baselines
    <<: *table2
    values: {svm: 0.676, linear: 0.495}
    reason: The cause is not known. The paper gives neither its folds nor its settings in WEKA.
  - {<<: *baselines, column: median, values: {svm: 0.712, linear: 0.424}}
  - {<<: *baselines, metric: rmse, tolerance: 0.8, values: {svm: 6.053, linear: 7.381}}
  - where: Table 1
    table: statistics
    by: column
    column: mean
    tolerance: 0.01
    values: {W/C: 0.92, RCA%: 51.20, GGBFS%: 35.64, Sp: 1.88, Age: 32.66, Cs: 34.44}
