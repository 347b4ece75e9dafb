"""The default solver, against least squares and a direct search on the model's predictions."""

import numpy as np
import pytest
from cards import delivered, host_fit, job_of
from method.studies import (
    ATLAS_7,
    ATLAS_8,
    card_of,
    covariance,
    pseudodata,
    simufit,
    stock_predictions,
    whitened,
)
from scipy import linalg, optimize

from n3fit_simu.batched.model import Adjustments
from n3fit_simu.batched.survey import Survey
from n3fit_simu.batched.training import Probe
from n3fit_simu.commands import sampling
from n3fit_simu.commands.centring import add_centring
from n3fit_simu.commands.job import of_fit
from n3fit_simu.plugin.host_losses import blinded_dictionaries
from validphys_simu.results.stored_fit import StoredFit

W_AND_Y = [{"name": "W"}, {"name": "Y"}]
BRIEF = {"epochs": 100, "stopping_patience": 1.0, "positivity": {"threshold": 1e9}}


def card_from(source, folder, **keys):
    """It starts from fitted PDFs, so that a hundred epochs give a fit."""
    keys = {"simu_parameters": W_AND_Y, "load_weights_from_fit": str(source)} | keys
    return card_of(folder, "a", BRIEF, {"W": 4e-3}, **keys)


@pytest.fixture(scope="module", params=["batched", "host"])
def linear(request, source, tmp_path_factory):
    card = card_from(source, tmp_path_factory.mktemp("exact"))
    delivered(card, card.with_suffix(""), 3, request.param)
    return StoredFit(card.with_suffix(""))


def test_each_replica_ends_at_the_optimum_for_all_its_pseudodata(linear):
    sm, covmat = stock_predictions(linear, linear.folder), covariance(linear)
    for (member, values), folder in zip(
        linear.replicas.iterrows(), linear.replica_folders, strict=True
    ):
        number = int(folder.resolve().name.removeprefix("replica_"))
        data = pseudodata(linear, number, "pseudodata_table")
        design, target = whitened(data, sm[member], covmat, "WY")
        # In σ. The set's grid gives the PDF only to about 1e-4.
        assert np.linalg.norm(design @ (values - np.linalg.lstsq(design, target)[0])) < 0.02
        validation = pseudodata(linear, number, "validation_pseudodata").index.unique(0)
        assert len(validation) > 3 and not {ATLAS_7, ATLAS_8} & set(validation)


def test_the_bounds_are_those_of_the_replicas_once_centred(linear):
    assert "not yet centred" in linear.warnings[-1]
    add_centring(of_fit(linear.folder))
    fit = StoredFit(linear.folder)
    bounds, replicas = fit.bounds.set_index("parameter"), fit.replicas
    assert fit.shift.all() and "not yet centred" not in "".join(fit.warnings)
    np.testing.assert_allclose(bounds["mean"], replicas.mean() + fit.shift)
    np.testing.assert_allclose(bounds["std"], replicas.std())


def test_a_linear_fit_needs_no_second_fit_for_its_posterior(linear):
    assert sampling.add_posterior(of_fit(linear.folder), 3) == []
    assert not list(linear.folder.glob("*_blind"))
    posterior = StoredFit(linear.folder).posterior
    assert abs(posterior.mean() - linear.truth).lt(3 * posterior.std()).all()


def test_the_keys_of_training_are_named_as_idle(tmp_path, capfd):
    card = card_of(tmp_path, "a", simu_parameters=[{"name": "W", "scale": 1e4}])
    assert simufit("check", card) == 0
    assert "'scale' can have no effect" in "".join(capfd.readouterr())


@pytest.mark.parametrize(
    "keys",
    [
        {"diagonal_basis": True},
        {"simu_parameters": [{"name": "W", "prior": {"mean": 0, "std_dev": 1e-3}}]},
        {"simu_parameters": [{"name": "W", "range": [0, 1]}, {"name": "Y"}]},
        {"simu_order": 2},
    ],
    ids=["eigenmodes", "prior", "range", "quadratic"],
)
def test_between_solutions_the_loss_is_still_minimised_over_the_coefficients(
    tmp_path, source, keys
):
    card = card_from(source, tmp_path, **keys)
    job_of(card, tmp_path / "a").set_up()
    builder = job_of(card, tmp_path / "a").batched.builder
    draws, model = builder.measurements.draw([1]), builder.exact_model
    weights, inputs = builder.replicas(draws, builder.measurements.split(draws))
    probe = Probe(np.array([100]), weights, np.zeros((1, 2)))
    values, response = Survey(model, builder.coefficients.tracker, probe, inputs).solution
    solved = np.hstack([weights[:, : model.network.n_weights], values - inputs.starts])
    n_weights, priors = model.network.n_weights, builder.coefficients.priors
    # The predictions rise by up to 2%, in a shape that the coefficients can mimic only in part.
    ratio = abs(builder.measurements.kfactor.terms[0])[:, None]
    change = 0.02 * np.sqrt(ratio / ratio.max()) * model.predictions(solved, inputs.starts)

    def loss(values, response=()):
        at = np.hstack([solved[:, :n_weights], values[None] * 1e-3])
        given = Adjustments(model.in_chi2_units(change), response)
        return model.objective(at, inputs, given, np.zeros(1, int))[1].training[0]

    held, limits = solved[0, n_weights:] * 1e3, optimize.Bounds(1e3 * priors.low, 1e3 * priors.high)
    lowest = optimize.minimize(loss, held, method="SLSQP", bounds=limits, tol=1e-10).fun
    assert loss(held) - lowest > 0.01
    missed = abs(loss(held, response) - lowest) / (loss(held) - lowest)
    assert missed < (1e-4 if builder.measurements.kfactor.is_linear else 0.04)


@pytest.mark.parametrize("diagonal", [False, True], ids=["points", "eigenmodes"])
@pytest.mark.slow
def test_the_host_trains_on_the_chi2_minimised_over_the_coefficients(tmp_path, diagonal):
    card = card_of(tmp_path, "a", simu_parameters=W_AND_Y, diagonal_basis=diagonal)
    job_of(card, tmp_path / "a").set_up()
    host = host_fit(card, tmp_path / "a", [1, 2])
    measured = host.coefficients.measurements
    draws, t0 = measured.draw([1, 2]), measured.t0_predictions
    given = [host.replica_inputs[number][0] for number in (1, 2)]
    rotation = measured.eigenmodes.rotation.toarray() if diagonal else np.eye(len(t0))
    covmat = linalg.block_diag(*(group.covariance.toarray() for group in measured.groups))
    covmat = rotation @ covmat @ rotation.T
    ends = np.cumsum([len(group.central) for group in measured.groups])[:-1]

    blinded = blinded_dictionaries(given, host.coefficients, draws)
    for groups, data, (mask, _) in zip(blinded, draws.data, draws.masks, strict=True):
        found = 0
        for group, predictions in zip(groups, np.split(rotation @ t0, ends), strict=True):
            residuals = group["expdata"][0] - predictions[group["trmask"]]
            found += residuals @ group["invcovmat"] @ residuals
        root = np.linalg.cholesky(covmat[np.ix_(mask, mask)])
        design, target = (
            np.linalg.solve(root, (rotation @ vectors.T)[mask])
            for vectors in (measured.kfactor.terms * t0, data - t0)
        )
        assert found == pytest.approx(np.linalg.lstsq(design, target)[1][0], abs=0.01)
