# High-mass Drell-Yan at the HL-LHC, after the projections of arXiv:2201.07240.
name: HLLHC_HMDY_14TEV
sqrts: 14000
luminosity: 6000
observables:
- &neutral
  name: NC-EL
  current: neutral
  lepton: electron
  bins: [500, 600, 700, 850, 1000, 1200, 1400, 1600, 1800, 2100, 2400, 2900, 5000]
  cuts: {pt: 40, second_pt: 30, eta: 2.5}
  systematics:
  - percent: [0.7, 0.7, 0.7, 0.7, 0.7, 1.2, 1.2, 1.2, 1.2, 2.3, 2.3, 2.3]
  - &luminosity {percent: 1.5, correlation: HLLHC}
- {<<: *neutral, name: NC-MU, lepton: muon}
- &charged
  name: CC-EL
  current: charged
  lepton: electron
  bins: [500, 600, 700, 850, 1000, 1200, 1400, 1600, 1800, 2000, 2200, 2400, 2600, 2800, 3000, 3250, 3500]
  cuts: {pt: 20, eta: 2.5}
  systematics:
  - percent: [0.04, 0.04, 0.04, 0.04, 0.04, 0.04, 0.12, 0.12, 0.12, 0.12, 0.25, 0.25, 0.25, 0.25, 0.6, 0.6]
  - *luminosity
- {<<: *charged, name: CC-MU, lepton: muon}
