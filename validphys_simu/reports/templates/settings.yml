# What the sections of the built-in reports share. compare.py adds the fits and the template.
Q: 100
flavours: [g, u, ubar, d, dbar, s]
posterior_plots_settings: {n_bins: 12, same_bins: true}
max_pairs: 10
use_cuts: fromfit
use_weights_in_covmat: false

large_x: {xmin: 1.0e-3, xmax: 0.7, npoints: 80}
all_x: {xmin: 1.0e-4, xmax: 0.8, npoints: 100}
low_scale: {Q: 1.7, basis: flavour}
spread: {uncertainties: true}

collider:
  sqrts: 13600
  mxmax: 5000
  lumi_channels: [qqbar, gg, gq, qq, udbar, dubar]

actions_:
  - report(main=True)
