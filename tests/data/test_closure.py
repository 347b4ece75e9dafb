"""Closure data and injections, read back from the `filter` folder as a fit reads them."""

import numpy as np
import pytest
from data import toys
from validphys import filters
from validphys.core import FitSpec
from validphys.results import data_index

from validphys_simu.io.errors import InputError

DIS = {"dataset": "TOY_DIS", "contamination": "EFT_LO"}
FIXED = {"dataset": "TOY_FIXED", "contamination": "EFT_LO", "use_fixed_predictions": True}
INJECTED = [{"name": "O", "value": 0.1}]


def read_back(world, action, entries, **keys):
    (world.root / "filter.yml").write_text("description: closure\n")
    stored = {"fit": str(world.root), "use_fitcommondata": True}
    return world.get(action, dataset_inputs=entries, **stored | keys)


def closure(world, entries=(DIS, FIXED), **keys):
    """Write closure data, and return their central values after cuts."""
    settings = {"fakedata": True, "fakenoise": False, "filterseed": 3, "fakepdf": str(world.pdf)}
    world.get(
        "filter", dataset_inputs=list(entries), filter_path=world.root / "filter", **settings | keys
    )
    return read_back(world, "central_values_array", list(entries))


def stacked(world, dis, fixed):
    return np.concatenate([dis[world.dis_kept], fixed[world.fixed_kept]])


def truth(world, value):
    dis = world.dis_sm() * (1 + value * world.dis_ratio)
    return stacked(world, dis, world.sm_fixed * (1 + value * world.fixed_ratio))


def covariance(world, scaled_by):
    """Of both datasets: the additive error is each one's own, and the luminosity is shared."""
    matrix = toys.covariance(stacked(world, world.dis_measured, world.fixed_measured), scaled_by)
    matrix[:4, 4:] -= 0.25
    matrix[4:, :4] -= 0.25
    return matrix


def test_level_0_is_the_sm_times_k_and_needs_no_linear_combination(world):
    values = closure(world, contamination_parameters=INJECTED)
    np.testing.assert_allclose(values, truth(world, 0.1))


def test_only_contaminated_datasets_change(world):
    combined = [{"name": "W", "value": 0.1, "linear_combination": {"O": -2}}]
    values = closure(world, [{"dataset": "TOY_DIS"}, FIXED], contamination_parameters=combined)
    np.testing.assert_allclose(values, [*truth(world, 0)[:4], *truth(world, -0.2)[4:]])


def test_an_operator_that_no_dataset_has_warns(world, caplog):
    values = closure(world, contamination_parameters=[{"name": "Oabsent", "value": 1}])
    np.testing.assert_allclose(values, truth(world, 0))
    assert "Oabsent" in caplog.text


def test_the_underlying_law_is_fakepdf_and_not_the_t0_set(world):
    law = toys.write_pdf(world.root / "law", scale=2.0)
    values = closure(world, [DIS], fakepdf=str(law), t0pdfset=str(world.pdf), use_t0=True)
    np.testing.assert_allclose(values, 2 * truth(world, 0)[:4])


def test_level_1_is_one_draw_from_the_covariance_of_contaminated_data(world):
    values = closure(world, contamination_parameters=INJECTED, fakenoise=True, use_th_covmat=True)
    level0 = truth(world, 0.1)
    total = covariance(world, level0)
    total[4:, 4:] += world.theory_cov[np.ix_(world.fixed_kept, world.fixed_kept)]
    noise = np.linalg.cholesky(total) @ np.random.default_rng(3).normal(size=7)
    np.testing.assert_allclose(values, level0 + noise)


def test_level_1_of_one_experiment_equals_the_hosts(world):
    ours = closure(world, [DIS], fakenoise=True)
    data = world.get("data", dataset_inputs=[DIS])
    (world.root / "stock/filter").mkdir(parents=True)
    pdf = world.loader().check_pdf(world.pdf)
    filters._filter_closure_data(
        world.root / "stock/filter", data, pdf, True, 3, data_index(data), False
    )
    fit = FitSpec("stock", world.root / "stock")
    stock = world.loader().check_commondata("TOY_DIS", use_fitcommondata=True, fit=fit).load()
    np.testing.assert_allclose(ours, stock.get_cv()[world.dis_kept])


def test_t0_stays_sm_and_theory_cov_counts_once(world):
    closure(world, contamination_parameters=INJECTED, fakenoise=True, use_th_covmat=True)
    keys = {"use_t0": True, "t0pdfset": str(world.pdf), "use_th_covmat": True}
    expected = covariance(world, truth(world, 0))
    expected[4:, 4:] += world.theory_cov[np.ix_(world.fixed_kept, world.fixed_kept)]
    fitting = read_back(world, "dataset_inputs_fitting_covmat", [DIS, FIXED], **keys)
    np.testing.assert_allclose(fitting, expected)


def test_level_2_fluctuates_around_level_1(world):
    level1 = closure(world, contamination_parameters=INJECTED, fakenoise=True)
    keys = {"use_t0": True, "t0pdfset": str(world.pdf), "replica": 1, "mcseed": 1, "genrep": True}
    level2 = read_back(world, "make_replica", [DIS, FIXED], **keys)
    seed = read_back(world, "group_replica_mcseed", [DIS, FIXED], **keys)
    draw = np.random.default_rng(seed).normal(size=7)
    noise = np.linalg.cholesky(covariance(world, truth(world, 0))) @ draw
    np.testing.assert_allclose(level2, level1 + noise)


def test_closure_data_keep_the_cuts_of_the_measurement(world):
    world.rules = [{"dataset": "TOY_DIS", "rule": "central_value < 14.5"}]
    np.testing.assert_allclose(closure(world, [DIS]), world.dis_sm()[[1, 2, 4]])


def test_an_injection_multiplies_measured_values_and_leaves_t0_alone(world):
    keys = {"dataset_inputs": [DIS, FIXED | {"contamination": None}], "simu_injection": INJECTED}
    expected = stacked(
        world, world.dis_measured * (1 + 0.1 * world.dis_ratio), world.fixed_measured
    )
    np.testing.assert_allclose(world.get("central_values_array", **keys), expected)
    specs = world.get("data", **keys).load_commondata()
    np.testing.assert_allclose(np.concatenate([data.get_cv() for data in specs]), expected)
    t0 = world.get("dataset_inputs_fitting_covmat", use_t0=True, t0pdfset=str(world.pdf), **keys)
    np.testing.assert_allclose(t0, covariance(world, truth(world, 0)))


def test_a_report_takes_the_injection_from_its_fit(world):
    (world.root / "filter.yml").write_text("simu_injection: [{name: O, value: 0.1}]\n")
    data = world.get("commondata", dataset_input=DIS, fit=str(world.root)).load()
    np.testing.assert_allclose(data.get_cv(), world.dis_measured * (1 + 0.1 * world.dis_ratio))


def test_inconsistent_data_cannot_be_contaminated(world):
    with pytest.raises(InputError, match="inconsistent_fakedata"):
        closure(world, inconsistent_fakedata=True)
