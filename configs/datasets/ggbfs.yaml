description: 125 tests of concrete with slag and recycled aggregate, given as ratios
credit: Compiled from published studies; copy from github.com/hamza19901990/eco-frendly-concrete-compressive-strength.
file: ggbfs.csv
url: https://raw.githubusercontent.com/hamza19901990/eco-frendly-concrete-compressive-strength/927b2a919f6ab9c423a8752947c8b5819cb09c48/paperbinder.csv
sha256: f1a2bf4c3eb24c634e08e497231c5e56c5ea55d8fd692f714c14b499d97e1e83
target: Cs
descriptors: [W/B, RCA%, GGBFS%, Sp]
age: Age
filter: 1-125
# Model-labelled, by matching rows against the paper's Table 3.
source_blocks: {1: S1, 21: S2, 30: S3, 54: S4, 66: S5, 114: S6}
