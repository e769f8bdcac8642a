extends: rha_template
description: >-
  The rice husk ash paper's pipeline on other data: UCI's 28-day tests, which hold no rice husk ash,
  with uci_slump as the external set
dataset:
  recipe: uci
  age: null
  filter: age == 28
features: [cement, slag, fly_ash, water, superplasticizer, fine_aggregate, coarse_aggregate, water_binder]
protocols:
  uci_slump: {split: external, dataset: uci_slump}
variants:
  paper:  # cleans and selects before splitting
    prepare: {whole_table: true}
    only: {protocols: [holdout, five_fold]}
  leak_free:
    only: {protocols: [grouped, uci_slump]}
    analyses:
      models: [svr, nu_svr, gaussian_process]
      splits: 2
      data: [associations, correlations, violins, boxes]
      shap: true
      replacements: true
  band:  # the paper's 95% band, beside a prediction interval
    only: {models: [svr], protocols: [grouped]}
    intervals: {levels: [0.95], methods: [bootstrap, conformal], resamples: 50}
