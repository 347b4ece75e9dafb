# High-mass Drell-Yan at a 100 TeV collider, for `simufit project`. The systematics are examples.
name: FCC_DY_100TEV
sqrts: 100000
luminosity: 20000
observables:
- name: NC-MU
  current: neutral
  lepton: muon
  bins: [1000, 1500, 2000, 3000, 4000, 6000, 8000, 12000]
  cuts: {pt: 100, second_pt: 100, eta: 4}
  efficiency: 0.8
  systematics:
  - percent: [1, 1, 1, 2, 2, 3, 3]
  - {percent: 1, correlation: FCC_LUMI}
- name: CC-MU
  current: charged
  lepton: muon
  bins: [1000, 1500, 2000, 3000, 4000, 6000, 8000, 12000]
  cuts: {pt: 100, eta: 4}
  efficiency: 0.8
  systematics:
  - percent: 2
  - {percent: 1, correlation: FCC_LUMI}
