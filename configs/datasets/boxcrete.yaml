# Strength1 to Strength3 and Strength (Std) would give the target away, so they are no inputs.
description: 709 tests of mortar and concrete from one programme, in psi, at 1 to 28 days
credit: Meta, SustainableConcrete (github.com/facebookresearch/SustainableConcrete), MIT licence.
file: boxcrete.csv
url: https://raw.githubusercontent.com/facebookresearch/SustainableConcrete/766127666a1bcb55efcfa4e0f63719009a32db93/data/boxcrete_data.csv
sha256: a0b16dfe064068e6d13195805d942a86e8999a7e5ef715b3be8230b1228f8770
target: Strength (Mean)
units: {Strength (Mean): psi}
constituents:
  Cement (kg/m3): cement
  Fly Ash (kg/m3): fly_ash
  Slag (kg/m3): slag
  Water (kg/m3): water
  HRWR (kg/m3): superplasticizer
  Fine Aggregate (kg/m3): fine
  Coarse Aggregates (kg/m3): coarse
descriptors: [Material Source]
categorical: [Material Source]
conditions: [Temp (C)]
age: Time
