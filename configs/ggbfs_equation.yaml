extends: ggbfs
description: The GGBFS paper's Equation 5 on its own test rows, and on tests from other studies
only:
  models: [equation, polynomial]
  protocols: [paper_test, external]  # the equation was fitted to all other rows
models:
  equation:
    type: formula
    note: the paper's Equation 5, with its misprinted RCA%^-3 read as RCA%^3
    params:
      formula: >-
        34.78562674882411
        + 0.001110429806568298 * `W/C`^2 * `GGBFS%`^3 * Age^-3
        - 4267.442949761137 * `W/C` * Age^-3
        - 0.04850685145004892 * `W/C`^-1 * `RCA%`
        + 7.39980447082911e-8 * `W/C`^-1 * `RCA%`^3 * `GGBFS%`
        + 0.000005453293244435137 * `W/C`^-2 * Age^3
        + 0.21181781054751617 * `W/C`^-3 * Sp^2
comparisons:
  error_bands: [5, 10]
analyses:
  models: [equation]
  protocol: paper_test
  sensitivity: true
  sweeps:
    seven_days:
      x: &slag {vary: GGBFS%, low: 0, high: 80}
      y: &recycled {vary: RCA%, low: 0, high: 100, points: 5}
      at: {W/B: 0.5, Sp: 2, Age: 7}
    twenty_eight_days: {x: *slag, y: *recycled, at: {W/B: 0.5, Sp: 2, Age: 28}}
published:
  - &test {where: Section 4.2, protocol: paper_test, tolerance: 0.01, values: {equation: 0.81}}
  - <<: *test
    metric: rmse
    values: {equation: 4.78}
    reason: The text disagrees with the paper's own Table 3, whose 25 errors give 4.06.
  - {<<: *test, metric: bias, values: {equation: 0.48}}
  - {<<: *test, table: error_bands, match: &band {band: below 5}, column: least, label: least error,
     values: {equation: 0.21}}
  - {<<: *test, table: error_bands, match: *band, column: greatest, label: greatest error,
     values: {equation: 10.04}}
