description: The 471 slag-free rows of Yeh's table (bundled)
credit: >-
  Copyright Prof. I-Cheng Yeh. Modeling of strength of high-performance concrete using artificial neural
  networks, Cement and Concrete Research 28(12), 1797-1808, 1998.
path: uci.csv
target: strength
age: age
constituents:
  cement: cement
  fly_ash: fly_ash
  water: water
  superplasticizer: superplasticizer
  coarse_aggregate: coarse
  fine_aggregate: fine
filter: slag == 0
