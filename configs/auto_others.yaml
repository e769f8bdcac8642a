extends: scrcac_leakfree
description: auto against the SCRCAC paper's stack on new mixes of the other data sets
dataset: uci
only:
  models: [auto, stack]
  protocols: [new_mix]
protocols:
  new_mix: {split: kfold, folds: 5}
models:
  auto: {type: auto}
comparisons: {reference: stack}
variants:
  uci: {}
  fly_ash: {dataset: fly_ash}
  uci_slump: {dataset: uci_slump}
  boxcrete: {dataset: boxcrete}
  ggbfs: {dataset: ggbfs}
