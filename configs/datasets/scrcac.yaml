description: 603 self-compacting concretes with recycled aggregate, at 28 days
credit: Jagadesh et al., compiled from 57 studies.
file: scrcac.csv
url: https://raw.githubusercontent.com/hamza19901990/self-compacting-concrete/18a7e631422bf668c65f295a55b12be17c6f327f/mars3%20%281%29.csv
sha256: 64f507fb2e9c023cf05cf4cfeda8953a84c1d0ae922b244968692dc836ad94bf
target: fck (MPa)
constituents:
  Cement (Kg/m3): cement
  Water (Kg/m3): water
  FA(Kg/m3): fine
  RFA(Kg/m3): recycled_fine
  CA(kg/m3): coarse
  RCA (Kg/m3): recycled_coarse
  MA(Kg/m3): mineral_admixture
  CHA(Kg/m3): superplasticizer
# The file has no source column, but runs study by study. These 58 sources are model-labelled, inferred from
# the order and content of the rows. Rows 423-483 repeat rows 179-239 and take their labels.
source_blocks: {
  1: S01, 10: S02, 23: S03, 38: S04, 60: S05, 67: S06, 85: S07, 96: S08, 102: S09, 105: S10,
  110: S11, 117: S12, 121: S13, 137: S14, 141: S15, 145: S16, 149: S17, 153: S18, 158: S19, 164: S20,
  169: S21, 173: S22, 179: S23, 202: S24, 218: S25, 223: S26, 240: S27, 249: S28, 275: S29, 283: S30,
  289: S31, 298: S32, 302: S33, 307: S34, 316: S35, 321: S36, 331: S37, 349: S38, 361: S39, 381: S40,
  386: S41, 389: S42, 405: S43, 415: S44, 420: S45, 423: S23, 446: S24, 462: S25, 467: S26, 484: S46,
  509: S47, 521: S48, 527: S49, 530: S50, 542: S51, 554: S52, 558: S53, 567: S54, 572: S55, 578: S56,
  586: S57, 592: S58}
