description: Yeh's 103 concretes with slump, flow and 28-day strength
credit: I-Cheng Yeh, Cement and Concrete Composites 29(6), 2007.
file: uci_slump.csv
url: https://raw.githubusercontent.com/pi242/GP/a60c0c67e3bf74eca750122eac449612152f5359/slump_test.data
sha256: 90b2804657b406f86a4cfc8b58675adcd97517e0847283dd1c1bdbe979197641
target: Compressive Strength (28-day)(Mpa)
constituents:
  Cement: cement
  Slag: slag
  Fly ash: fly_ash
  Water: water
  SP: superplasticizer
  Coarse Aggr.: coarse
  Fine Aggr.: fine
