extends: scrcac_leakfree
description: The SCRCAC paper's Table 4, on the one extreme dose of superplasticizer
only:
  models: [stack, xgb_tuned]
  protocols: [random]
variants:
  untreated: {}
  removed:  # from the whole table, as in the paper, so its splits are others
    prepare:
      outliers: {method: sigma, columns: [CHA(Kg/m3)]}
      whole_table: true
  winsorized:
    prepare:
      winsorize: {lower: 0, upper: 0.99, columns: [CHA(Kg/m3)]}
published:
  - &table4 {where: Table 4, variant: untreated, tolerance: 0.03, values: {stack: 0.793, xgb_tuned: 0.786}}
  - {<<: *table4, variant: removed, values: {stack: 0.788, xgb_tuned: 0.782}}
  - {<<: *table4, variant: winsorized}
