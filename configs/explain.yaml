extends: quickstart
description: The quickstart, with figures of the data and explanations of its stack
analyses:
  data: true
  importance: true
  shap: true
  partial_dependence: true
  sensitivity: true
  replacements: true
  ablation: true
  sweeps:
    curing: {x: {vary: age, low: 3, high: 180}, y: {vary: water, low: 150, high: 210, points: 3}}
    paste: {x: cement, y: water}
