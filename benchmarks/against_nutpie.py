"""Our sampler beside nutpie's NUTS, on the same χ²: `python benchmarks/against_nutpie.py CARD`.

Needs `pip install nutpie`, and a card without PDFs in which every parameter has a range.
"""

import argparse
import time

import jax
import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc
from scipy.special import expit

from validphys_simu.check import require_data
from validphys_simu.data.stored_data import StoredData
from validphys_simu.inference.chains import diagnose
from validphys_simu.inference.evaluation import BlockedChi2
from validphys_simu.inference.posterior import sample_posterior
from validphys_simu.runcard import read_fit_card

CHAINS, TUNING, DRAWS = 4, 400, 500


def ours(data: StoredData) -> np.ndarray:
    """Return R̂ and the effective samples, as (2, parameter)."""
    return np.transpose([*sample_posterior(data.likelihood, data.priors).convergence.values()])


def nuts(data: StoredData) -> np.ndarray:
    """The same from chains that start near the SM, with the ranges mapped to the real line."""
    chi2, low, high = BlockedChi2(data.likelihood), data.priors.low, data.priors.high

    @jax.jit
    @jax.value_and_grad
    def log_density(logits: jax.Array) -> jax.Array:
        point = low + (high - low) * jax.nn.sigmoid(logits)
        volume = (jax.nn.log_sigmoid(logits) + jax.nn.log_sigmoid(-logits)).sum()
        return volume - chi2(point[None], jax.numpy)[0] / 2

    def in_numpy(logits: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = log_density(logits)
        return float(value), np.array(gradient)

    model = from_pyfunc(
        len(low),
        lambda: in_numpy,
        lambda *_: lambda logits: {"c": low + (high - low) * expit(logits)},
        *([np.dtype(float)], [low.shape], ["c"]),
        make_initial_point_fn=lambda seed: (
            np.log(-low / high) + np.random.default_rng(seed).normal(0, 0.01, len(low))
        ),
    )
    sizes = {"chains": CHAINS, "tune": TUNING, "draws": DRAWS, "cores": 1}
    trace = nutpie.sample(model, **sizes, seed=0, adaptation="low_rank", progress_bar=False)
    return np.array(diagnose(trace.posterior["c"].to_numpy().swapaxes(0, 1)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("card")
    stored = require_data(read_fit_card(parser.parse_args().card))
    jax.config.update("jax_enable_x64", True)
    for sampler in (ours, nuts):
        start = time.process_time()
        r_hat, effective = sampler(stored)
        print(
            f"{sampler.__name__}: {time.process_time() - start:.0f} CPU-s. R-hat up to"
            f" {r_hat.max():.3f} ({stored.priors.names[r_hat.argmax()]}). Effective samples:"
            f" {effective.min():.0f} or more, and {np.median(effective):.0f} in the median.",
            flush=True,
        )
