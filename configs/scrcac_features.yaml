extends: scrcac_leakfree
description: The SCRCAC paper's stack with engineered features (ours, since the paper does not list its 14)
only:
  models: [stack, xgb_tuned]
  protocols: [random]
variants:
  raw: {}
  physical: {features: physical}
published:
  - {where: Section 5.10, variant: raw, tolerance: 0.03, values: {stack: 0.793}}
  - where: Section 5.10
    variant: physical
    tolerance: 0.03
    values: {stack: 0.789}
    reason: The paper does not list its engineered features, so ours are others.
