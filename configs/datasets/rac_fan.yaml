# There is no pinned address: save the table as rac_fan.csv, with the column names below, in CONCRETE_DATA.
# Other targets: FS, STS and EM. FS is below STS in 129 of the 137 rows with both, so those two look swapped.
description: 980 recycled aggregate concretes with four measured properties (bring your own copy)
credit: >-
  Fan and Zhang, Mendeley Data, doi 10.17632/wc898ff5pj.2, CC BY 4.0. The project's own figures come from a
  copy that a model retyped, which does not match the checksum of the original's export.
file: rac_fan.csv
target: CS
constituents:
  OPC: cement
  FA: fly_ash
  GGBS: slag
  SF: silica_fume
  CC: metakaolin
  NCA: coarse
  RCA: recycled_coarse
  NFA: fine
  RFA: recycled_fine
  Water: water
  SP: superplasticizer
source: Ref.
