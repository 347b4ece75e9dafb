"""The Python interface, over which the command line is a thin layer."""

# ruff: noqa: F401
from n3fit_simu.api.exporting import export
from n3fit_simu.api.fit import Fit, load_fit
from n3fit_simu.api.likelihoods import Likelihood, likelihood
from n3fit_simu.api.running import run
from n3fit_simu.api.scanning import scan
from validphys_simu.io.errors import InputError, MissingResource, SimuError
