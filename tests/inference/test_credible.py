import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from validphys_simu.inference.bounds import region, replica_bounds
from validphys_simu.inference.calibration import coverage_table
from validphys_simu.inference.credible import highest_density_region, posterior_bounds
from validphys_simu.inference.summary import bounds_text

SIZE = 16_000


def two_peaks(rng, weight, centre, width):
    return np.where(
        rng.random(SIZE) < weight, rng.normal(centre, width, SIZE), rng.normal(size=SIZE)
    )


@given(
    st.integers(0, 10**6),
    st.floats(0.1, 0.9),
    st.floats(0, 300),
    st.floats(0.1, 3),
    st.sampled_from([0.68, 0.95]),
)
def test_region_matches_that_of_the_exact_density(seed, weight, centre, width, probability):
    samples = two_peaks(np.random.default_rng(seed), weight, centre, width)
    axis, step = np.linspace(-15, centre + 15, 40_000, retstep=True)
    mass = step * (
        weight * stats.norm.pdf(axis, centre, width) + (1 - weight) * stats.norm.pdf(axis)
    )
    shortest = step * np.searchsorted(np.cumsum(np.sort(mass)[::-1]), probability)
    pieces = highest_density_region(samples, probability)
    held = sum(mass[(axis > low) & (axis < high)].sum() for low, high in pieces)
    assert len(pieces) <= 2
    assert held == pytest.approx(probability, abs=0.015)
    assert np.diff(pieces).sum() == pytest.approx(shortest, rel=0.07)


def test_region_starts_at_a_hard_edge():
    samples = np.random.default_rng(0).exponential(size=SIZE)
    assert_allclose(highest_density_region(samples, 0.68), [(0, -np.log(0.32))], atol=0.03)


@given(st.integers(0, 10**6))
def test_noise_does_not_split_a_plateau(seed):
    samples = np.random.default_rng(seed).random(SIZE)
    assert len(highest_density_region(samples, 0.68)) == 1


def test_two_peaks_in_the_table_and_on_screen():
    samples = pd.DataFrame({"C33": 1e-3 * two_peaks(np.random.default_rng(0), 0.5, 20, 1)})
    bounds = posterior_bounds(samples)
    assert_allclose(region(bounds.iloc[0], 95), [(-2e-3, 2e-3), (18e-3, 22e-3)], atol=2e-4)
    assert bounds_text(bounds).count("∪") == 2
    # The truth lies between the outer ends, but in the gap.
    assert (
        coverage_table(pd.concat([bounds] * 2).assign(truth=0.01, replicas=9))["coverage95"].item()
        == 0
    )


def test_coverage_statistics():
    # Three replicas at m − 1, m and m + 1 have mean m and standard deviation 1.
    means = np.array([-2.5, 0.5, 0.5, 1.5]) + 10
    frames = [pd.DataFrame({"W": 2 * (mean + np.array([-1, 0, 1])), "Z": 0.0}) for mean in means]
    closures = pd.concat([replica_bounds(frame, fixed=["Z"]) for frame in frames])
    table = coverage_table(closures.assign(truth=20, replicas=3))
    expected = {"parameter": "W", "method": "replicas", "fits": 4, "truth": 20}
    expected |= {"bias": 0, "bias_error": 3**0.5, "pull_mean": 0, "pull_mean_error": 3**0.5 / 2}
    expected |= {"pull_std": 3**0.5, "pull_std_error": 0.5**0.5}
    expected |= {"coverage68": 0.5, "coverage95": 0.75}
    assert table[list(expected)].to_dict("records") == [pytest.approx(expected)]


@pytest.mark.parametrize("width", [1.0, 1.5])
def test_the_allowance_for_few_replicas_is_right_and_hides_no_wrong_width(width):
    generator, closures = np.random.default_rng(0), 4000
    replicas = generator.normal(size=(closures, 1)) + generator.normal(0, width, (closures, 4))
    rows = pd.DataFrame({"mean": replicas.mean(axis=1), "std": replicas.std(axis=1, ddof=1)})
    for sigmas, level in ((1, 68), (2, 95)):
        rows[f"low{level}"] = rows["mean"] - sigmas * rows["std"]
        rows[f"high{level}"] = rows["mean"] + sigmas * rows["std"]
    rows = rows.assign(parameter="W", method="replicas", truth=0.0, replicas=4)
    (found,) = coverage_table(rows).to_dict("records")
    misses = [(found["z_std"] - 1) / found["z_std_error"]] + [
        (found[f"coverage{level}"] - found[f"expected{level}"]) / found[f"coverage{level}_error"]
        for level in (68, 95)
    ]
    assert all(abs(miss) < 3 if width == 1 else abs(miss) > 8 for miss in misses)


def test_a_faint_second_peak_shrinks_the_pulls_and_not_z():
    generator, closures = np.random.default_rng(0), 2000
    samples = generator.normal(size=SIZE) + 100 * (generator.random(SIZE) < 0.01)
    truths = generator.choice(samples[samples < 50], closures)
    rows = pd.concat([posterior_bounds(pd.DataFrame({"c": samples}))] * closures)
    above = ((samples > truths[:, None]).sum(axis=1) + 0.5) / (SIZE + 1)
    (found,) = coverage_table(
        rows.assign(note="", truth=truths, above=above, replicas=9)
    ).itertuples()
    assert found.pull_std < 0.2 and found.z_std == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("repeats", [237, 800])
def test_one_sample_drawn_many_times_is_no_peak(repeats):
    samples = np.random.default_rng(0).normal(size=SIZE)
    samples[:repeats] = 5.0
    assert posterior_bounds(pd.DataFrame({"c": samples}))["note"].item() == ""
