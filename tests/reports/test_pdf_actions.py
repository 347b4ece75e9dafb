"""Correlations and luminosities, against the formula that the toy PDFs come from."""

import numpy as np
import pytest
from reports.toy_fits import toy_xf
from scipy import integrate, stats
from validphys import pdfgrids
from validphys.gridvalues import LUMI_CHANNELS

from validphys_simu.io.errors import InputError

GRID = {"Q": 100, "flavours": ["g", "ubar"], "xmin": 1e-2, "xmax": 0.4, "npoints": 4}


def test_correlations_pair_each_replica_with_its_member(api, joint):
    table = api.bsm_pdf_correlations(**joint.keys, **GRID)
    partons = {"g": 21, r"\bar{u}": -2}
    assert len(table) == 2 * 2 * 4
    for (name, flavour, x), row in table.iterrows():
        pdf = [toy_xf(shape, partons[flavour], x, 100) for shape in joint.shapes]
        expected = stats.pearsonr(joint.coefficients[name], pdf)
        assert row["rho"] == pytest.approx(expected.statistic, abs=1e-6)
        band = expected.confidence_interval(0.682689492)
        assert [row["low68"], row["high68"]] == pytest.approx(band, abs=1e-6)
    assert table["rho"]["W"]["g"].min() > 0.5


def test_the_figures_draw_the_same_correlations(api, joint):
    rho = api.bsm_pdf_correlations(**joint.keys, **GRID)["rho"]["Y"][r"\bar{u}"]
    _, (figure, _) = api.plot_bsm_pdf_corr(**joint.keys, **GRID)
    (curve,) = (line for line in figure.axes[0].lines if line.get_label() == r"$\bar{u}$")
    np.testing.assert_allclose(curve.get_xydata(), np.transpose([rho.index, rho]))


def test_the_pdf_of_another_fit_is_refused(api, joint, narrow):
    with pytest.raises(InputError, match="Use the fit's own PDF"):
        api.bsm_pdf_correlations(fit=str(joint.folder), pdf=str(narrow.folder), **GRID)


def test_correlation_matrix(api, joint):
    expected = np.corrcoef(joint.coefficients.T)
    np.testing.assert_allclose(api.tabulate_bsm_corr(fit=str(joint.folder)), expected)


SQRTS = 13000
MASSES = {"sqrts": SQRTS, "mxmin": 30, "mxmax": 4000, "nbins_m": 3}


@pytest.mark.parametrize("y_cut", [None, 2.5])
@pytest.mark.parametrize("channel", LUMI_CHANNELS)
def test_luminosities_equal_the_hosts_adaptive_integrals(api, narrow, channel, y_cut):
    pdf = api.pdf(pdf=str(narrow.folder)).make_only_cv()
    expected = pdfgrids.lumigrid1d(pdf, channel, y_cut=y_cut, **MASSES)
    found = api.lumigrid1d(pdf=str(narrow.folder), lumi_channel=channel, y_cut=y_cut, **MASSES)
    np.testing.assert_allclose(found.m, expected.m)
    np.testing.assert_allclose(found.grid_values.data[:1], expected.grid_values.data, rtol=1e-3)


def test_luminosity_of_each_member_equals_the_integral_in_x(api, narrow):
    found = api.lumigrid1d(pdf=str(narrow.folder), lumi_channel="udbar", **MASSES)

    def luminosity(shape, mass):
        tau = (mass / SQRTS) ** 2

        def integrand(log_x):
            x = np.exp(log_x)
            return toy_xf(shape, 2, x, mass) * toy_xf(shape, -1, tau / x, mass) / tau

        # Either proton may give the quark.
        return 2 * integrate.quad(integrand, np.log(tau), 0, epsabs=0)[0] / SQRTS**2

    expected = [[luminosity(shape, mass) for mass in found.m] for shape in narrow.shapes]
    np.testing.assert_allclose(found.grid_values.error_members(), expected, rtol=1e-3)


def test_luminosity_ratios_are_to_the_reference(api, joint, narrow):
    pdfs = [str(joint.folder), str(narrow.folder)]
    (figure,) = api.plot_lumi_panels(pdfs=pdfs, lumi_channels=["gg"], normalize_to=2, **MASSES)
    sizes = [1 + 0.03 * fit.shapes[:, 0].mean() for fit in (joint, narrow)]
    first, second = figure.axes[0].lines
    np.testing.assert_allclose(first.get_ydata(), (sizes[0] / sizes[1]) ** 2, rtol=1e-7)
    np.testing.assert_allclose(second.get_ydata(), 1)


def test_luminosity_uncertainties_are_nnpdfs(api, joint, narrow):
    keys = {"pdfs": [str(joint.folder), str(narrow.folder)], "normalize_to": 2, **MASSES}
    (ours,) = api.plot_lumi_panels(lumi_channels=["gg"], uncertainties=True, **keys)
    stock = api.plot_lumi1d_uncertainties(lumi_channel="gg", **keys)
    for found, expected in zip(ours.axes[0].lines, stock.axes[0].lines, strict=True):
        np.testing.assert_allclose(found.get_ydata(), expected.get_ydata())
