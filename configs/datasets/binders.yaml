description: 1,408 tests of blended binders on 150 mm cubes at 28 days, from 117 sources, without aggregate masses
credit: A compilation in github.com/kevinharperr/concrete-mix-database, which does not name its compiler.
file: binders.csv
url: https://raw.githubusercontent.com/kevinharperr/concrete-mix-database/09c3167493b897be7470151ca59ffd7a06be3432/etl/ds5.csv
sha256: 99780bba4cea85c40bfd3ab46f07d4dda40be5818c63004ca8b913af38763012
target: fcm. cube 150. wet curing (28 d)
labels:
  scm1 type:
    fly_ash_bituminous_coal: fly ash
    FA: fly ash
    cFA: calcareous fly ash
    fly_ash_lignite(brown coal): calcareous fly ash
  scm2 type: {fly_ash_bituminous_coal: fly ash}
pairs:
  scm1 type: scm1 content (kg/m3)
  scm2 type: scm2 content (kg/m3)
  admixture1_type: admixture1_kgm3
  admixture2_type: admixture2_kgm3
constituents:
  cement content: cement
  water content (kg/m3): water
  fly ash: fly_ash
  calcareous fly ash: fly_ash
  GGBFS: slag
  III/C: slag  # CEM III/C, which is at least 81% slag
  SF: silica_fume
  natural_pozzolan: mineral_admixture
  CC: mineral_admixture
  SP: superplasticizer
  SP & air_entrainer: admixture
  air_entrainer: admixture
  accelerator: admixture
  retarder: admixture
  unnamed admixture2_type: admixture  # one row has an amount without a type
descriptors: [cement type, cemen_strength_class, clinker content]
source: reference number
