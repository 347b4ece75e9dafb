# A second fit for all_actions.yml. It reuses the PDFs of `simufit run quickstart`, in this folder.
description: W and Y at fixed PDF, from high-mass Drell-Yan data into which both were injected.

frozen_pdf: ./quickstart

simu_parameters:
- {name: W, latex: $W$}
- {name: Y, latex: $Y$}
simu_injection:
- {name: W, value: 2.0e-3}
- {name: Y, value: -1.0e-3}

dataset_inputs:
- {dataset: ATLAS_Z0_7TEV_49FB_HIMASS, variant: legacy, simu_fac: EFT_LO, contamination: EFT_LO}
- {dataset: ATLAS_Z0_8TEV_HIMASS_M-Y, variant: legacy, simu_fac: EFT_LO, contamination: EFT_LO}
diagonal_basis: false
drop_internal_rules: [ATLAS_Z0_7TEV_49FB_HIMASS]

theory: {theoryid: builtin}
datacuts: {t0pdfset: simu-t0, q2min: 3.49, w2min: 12.5}

trvlseed: 1
nnseed: 2
mcseed: 3
genrep: true

# nnpdf's format requires a network, although this fit trains none.
parameters:
  nodes_per_layer: [8]
  activation_per_layer: [linear]
  layer_type: dense
  initializer: glorot_normal
  optimizer: {optimizer_name: Nadam}
  epochs: 1
  stopping_patience: 1.0
  dropout: 0.0
fitting:
  fitbasis: EVOL
  basis:
  - {fl: sng, smallx: [1.1, 1.1], largex: [3, 3]}
  - {fl: g, smallx: [1.1, 1.1], largex: [3, 3]}
  - {fl: v, smallx: [0.5, 0.5], largex: [3, 3]}
  - {fl: v3, smallx: [0.5, 0.5], largex: [3, 3]}
  - {fl: v8, smallx: [0.5, 0.5], largex: [3, 3]}
  - {fl: t3, smallx: [0.5, 0.5], largex: [3, 3]}
  - {fl: t8, smallx: [0.5, 0.5], largex: [3, 3]}
  - {fl: t15, smallx: [1.1, 1.1], largex: [3, 3]}
