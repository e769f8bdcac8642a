description: 2,312 tests of recycled aggregate concrete at 1 to 90 days, with published sources
credit: Phoeuk and Kwon 2023, doi 10.1155/2023/5076429.
file: rac_phoeuk.csv
url: https://raw.githubusercontent.com/kevinharperr/concrete-mix-database/09c3167493b897be7470151ca59ffd7a06be3432/etl/ds3.csv
sha256: 37ae405614da4c8caf3f6fdb37eb4955253159c790e40dc6634b12a1cd420131
target: CS fck (mpa)
constituents:
  cement (kg/m3): cement
  eff_water (kg/m3): water
  NCA (kg/m3): coarse
  RCA (kg/m3): recycled_coarse
  NFA,sand (kg/m3): fine
  fly ash (kg/m3): fly_ash
  silica fume (kg/m3): silica_fume
  BFS (kg/m3): slag
  SP (kg/m3): superplasticizer
age: Testing Age (day)
source: [ref., year]
