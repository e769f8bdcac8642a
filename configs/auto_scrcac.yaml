extends: scrcac_leakfree
description: auto against the SCRCAC paper's stack, with sources known, withheld and new
only:
  models: [auto, auto_without_sources, stack, xgb_tuned]
  protocols: [grouped, loso]
models:
  auto: {type: auto}
  auto_without_sources: {type: auto, params: {use_source: false}}
comparisons: {reference: stack}
