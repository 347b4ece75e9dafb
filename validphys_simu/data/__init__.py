"""Measurements, cuts and FK tables, prepared once and cached under their contents."""

# Modules whose providers must outrank the host's, in setup, fit and report alike.
PROVIDERS = ["validphys_simu.data.providers", "validphys_simu.data.scale_variations"]
