# uci.csv may be reused freely, provided that the copyright notice and the citation below stay with it.
description: Yeh's 1,030 tests of concrete with slag and fly ash, at 1 to 365 days (bundled)
credit: >-
  Copyright Prof. I-Cheng Yeh. Modeling of strength of high-performance concrete using artificial neural
  networks, Cement and Concrete Research 28(12), 1797-1808, 1998.
path: uci.csv
target: strength
age: age
constituents:
  cement: cement
  slag: slag
  fly_ash: fly_ash
  water: water
  superplasticizer: superplasticizer
  coarse_aggregate: coarse
  fine_aggregate: fine
