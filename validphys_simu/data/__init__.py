"""Measurements, cuts and FK tables, prepared once and cached under their contents."""

# Modules whose providers must outrank the host's, in setup, fit and report alike.
PROVIDERS = [f"{__name__}.{name}" for name in ("covariance", "providers", "scale_variations")]
