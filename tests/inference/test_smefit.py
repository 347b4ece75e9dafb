"""The posterior against SMEFiT's own fits of two Higgs datasets."""

import json

import numpy as np
import pytest
from inference.models import Model
from ruamel.yaml import YAML
from scipy import linalg, stats

from validphys_simu.inference.minimum import minimum
from validphys_simu.inference.posterior import sample_posterior
from validphys_simu.inference.priors import Priors
from validphys_simu.parameters import Parameter


def smefit_model(folder, card):
    """SMEFiT adds operators to its best SM prediction, and takes that as t0."""
    names = list(card["coefficients"])
    rows, blocks, residuals = [], [], []
    for entry in card["datasets"]:
        data = YAML(typ="safe").load(folder / f"test_commondata/{entry['name']}.yaml")
        theory = json.loads((folder / f"test_theory/{entry['name']}.json").read_text())
        central, sm = np.array(data["data_central"]), np.array(theory["best_sm"])
        multiplicative = np.atleast_1d(data["sys_type"])[:, None] == "MULT"
        shifts = np.atleast_2d(data["systematics"]) * np.where(multiplicative, sm / central, 1)
        uncorrelated = np.diag(np.square(data["statistical_error"]))
        blocks.append(uncorrelated + shifts.T @ shifts + theory["theory_cov"])
        residuals.append(central - sm)
        rows.append(
            {
                tuple(sorted(map(names.index, key.split("*")))): row
                for key, row in theory[entry["order"]].items()
                if set(key.split("*")) <= set(names) and (card["use_quad"] or "*" not in key)
            }
        )
    monomials = tuple(sorted(set().union(*rows)))
    terms = np.hstack(
        [
            [row.get(monomial, 0 * residual) for monomial in monomials]
            for row, residual in zip(rows, residuals, strict=True)
        ]
    )
    return Model(monomials, terms, linalg.block_diag(*blocks), np.concatenate(residuals))


@pytest.mark.parametrize("fit", ["analytic_fit_glob", "ultranest_fit_quad_glob"])
def test_posterior_reproduces_smefit(shared_data, fit):
    results = shared_data / "smefit/test_results" / fit
    card = YAML(typ="safe").load(results / f"{fit}.yaml")
    published = json.loads((results / "fit_results.json").read_text())
    model = smefit_model(shared_data / "smefit", card)
    # SMEFiT's linear solution ignores the ranges of its card.
    priors = Priors(
        [
            Parameter(name, range=(ends["min"], ends["max"]))
            if card["use_quad"]
            else Parameter(name)
            for name, ends in card["coefficients"].items()
        ]
    )

    theirs = np.array([published["best_fit_point"][name] for name in priors.names])
    ours = minimum(model.likelihood, priors)
    assert model.chi2(theirs) == pytest.approx(-2 * published["max_loglikelihood"], rel=1e-6)
    if card["use_quad"]:
        assert model.chi2(ours) <= model.chi2(theirs)  # theirs is the best sample
    else:
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)

    posterior = sample_posterior(model.likelihood, priors)
    assert not posterior.problems
    for name, samples in posterior.samples.items():
        reference = published["samples"][name]
        # Nested sampling repeats points, so count what they are worth.
        repeats = np.unique(reference, return_counts=True)[1]
        effective = 1 / ((repeats**2).sum() / len(reference) ** 2 + 1 / 10_000)
        distance = stats.ks_2samp(samples, reference).statistic
        assert distance < stats.kstwo.isf(0.01, round(effective))
