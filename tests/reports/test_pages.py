"""The reports that need no card, users' text in them, and stock validphys."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.image import imread
from nnpdf_data.utils import get_nnpdf_profile
from reports import toy_theory
from reports.pages import Page
from reports.toy_fits import write_fit

from validphys_simu.actions.output.markup import figure_label
from validphys_simu.io.errors import InputError, MissingResource
from validphys_simu.io.spreadsheet import write_csv
from validphys_simu.reports import compare
from validphys_simu.reports.program import run_report


def read_table(page, name):
    return pd.read_csv(page.path.parent / f"tables/{name}.csv", sep="\t", index_col=0)


@pytest.mark.slow
def test_the_whole_comparison_with_a_plain_fit_first(plain, joint, tmp_path):
    page = Page(compare.compare_fits(plain.folder, joint.folder, tmp_path, net=False))
    assert page.missing_files == []
    assert {"Bounds", "χ²", "Luminosities", "Standard comparison"} <= set(page.sections)
    # The label of one of the datasets has a formula that plain pandoc cannot convert.
    assert toy_theory.RATIO in page.text.partition("Differences in datasets")[2]
    assert "$" not in page.text
    assert read_table(page, "bsm_facs_95bounds_fits")["plain"].tolist() == ["Not in fit"] * 2
    assert all(f"{name.removesuffix('png')}pdf" in page.files for name in page.images)


@pytest.mark.slow
def test_the_report_of_a_quadratic_closure_fit(make_fit, plain, tmp_path):
    closure = {"fakedata": True, "fakepdf": str(plain.folder)}
    closure["contamination_parameters"] = [{"name": "W", "value": 1e-3}]
    fit = make_fit("closure", ["W"], n_replicas=5, simu_order=2, closuretest=closure)
    for name in toy_theory.CUTS:
        toy_theory.commondata(name).export(fit.folder / "filter" / name)
    peaks = np.random.default_rng(0).normal(np.resize([1e-3, 4e-3], 4000), 1e-4)
    write_csv(pd.DataFrame({"W": peaks}), fit.folder / "posterior.csv")

    page = Page(compare.write_fit_report(fit.folder, tmp_path / "report"))
    assert page.missing_files == []
    assert {"Replicas and posterior", "PDFs against the truth"} <= set(page.sections)
    lead = page.text.partition("68% CL bounds")[2].partition("Replicas and posterior")[0]
    assert lead.count("∪") == 2
    assert "Bounds from the posterior" in lead
    assert "W has several peaks" in lead
    truth = read_table(page, "closure_closure_bounds_table").loc["W"]
    assert truth["within 68%"]
    assert np.isnan(truth["pull"])


@pytest.mark.parametrize(
    "switch, beyond",
    [("bsmonly", []), ("bsmonly_2d", ["Pairs of coefficients"]), ("reduced", ["χ²", "PDFs"])],
)
def test_simunets_switches_choose_the_sections(monkeypatch, joint, narrow, switch, beyond):
    cards = []
    monkeypatch.setattr(compare, "run_actions", lambda card, *_: cards.append(card))
    compare.compare_fits(joint.folder, narrow.folder, "unused", **{switch: True})
    lines = cards[0]["template_text"].splitlines()
    always = ["Overview", "Bounds", "Shift and broadening", "Distributions"]
    always += ["Correlations of the coefficients"]
    assert [line[2:] for line in lines if line[:2] == "# "] == [*always, *beyond, "Luminosities"]


def test_a_report_says_that_it_draws_only_the_first_panels(monkeypatch, joint, tmp_path):
    monkeypatch.setattr(compare, "MAX_PANELS", 1)
    monkeypatch.setattr(compare, "SECTIONS", {"abridged": "many", "histograms": "free"})
    page = Page(compare.write_fit_report(joint.folder, tmp_path))
    assert "show the first 1." in page.text
    height, width, _ = imread(tmp_path / page.images[0]).shape
    assert width < 2 * height


HOSTILE = ["<b>x</b>", "=1+1", "a| _b_ $", "[c](d)\\", "{@fit@}"]


def render(folder, template, **keys):
    card = keys | {"template_text": template, "actions_": ["report(main=True)"]}
    (folder / "card.yml").write_text(yaml.safe_dump(card))
    run_report(folder / "card.yml", folder / "report", formats=["png"], net=False)
    return Page(folder / "report/index.html")


def test_names_and_labels_stay_text(tmp_path):
    values = {name: np.random.default_rng(0).normal(size=4) for name in HOSTILE}
    declared = [{"name": name, "latex": name} for name in HOSTILE]
    declared[2]["latex"] = r"$\input{x}$"
    card = {"simu_parameters": declared, "description": "<script>alert(1)</script>"}
    folder = str(write_fit(tmp_path / "fit", values, card))
    fits = [{"id": folder, "label": label} for label in ("<i>one</i>", "@SUM(1)")]
    actions = ["print_fit_label", "fits_overview_table", "bsm_facs_bounds", "tabulate_bsm_corr"]
    actions += ["bsm_facs_95bounds_fits", "shift_and_broadening_table", "plot_bsm_facs_bounds"]
    template = "\n\n".join(f"{{@{action}@}}" for action in actions)
    page = render(tmp_path, template, fit=fits[0], fits=fits)

    assert not {"b", "i", "em", "math"} & set(page.tags)
    assert page.missing_files == []
    for text in [*HOSTILE, "<i>one</i>", card["description"]]:
        assert text in page.text
    for path in (tmp_path / "report/tables").glob("*.csv"):
        rows = csv.reader(path.read_text().splitlines(), delimiter="\t")
        assert not [cell for row in rows for cell in row if cell.startswith(("=", "@"))]
    assert "'=1+1" in read_table(page, "bsm_facs_bounds").index
    latex = (tmp_path / "report/tables/bsm_facs_bounds.tex").read_text()
    assert r"\textless{}b\textgreater{}x" in latex
    assert r"\input" not in latex


def test_the_names_of_folders_stay_text_in_a_comparison(make_fit, tmp_path):
    absent = {"theoryid": 162}  # which --bsmonly does not need
    fits = [make_fit(name, ["W"], 3, theory=absent).folder for name in ("<b>x", "=1+1")]
    page = Page(compare.compare_fits(*fits, tmp_path, bsmonly=True, net=False))
    assert "b" not in page.tags
    assert "=1+1" in page.text
    assert page.missing_files == []


def test_a_card_in_simunets_style(joint, plain, tmp_path):
    template = """%NNPDF report
{@with bsm_fac_quad_names_dict@}
Pair {@op1@} and {@op2@}: {@plot_2d_bsm_facs_pair@}
{@endwith@}

There are {@n_simu_parameters@}, and {@standard n_simu_parameters@} in the SM.
"""
    own = {"from_": "fit"}
    standard = {"fit": str(plain.folder), "simu_parameters": own, "bsm_sector_data": own}
    page = render(tmp_path, template, fit=str(joint.folder), simu_parameters=own, standard=standard)
    assert "There are 2, and 0 in the SM" in page.text
    assert "Pair W and Y" in page.text
    assert len(page.images) == 1


@given(st.text("$\\{}^_%# aW", max_size=8))
def test_any_label_can_be_drawn(label):
    figure = Figure()
    text = figure.text(0, 0, figure_label(label))
    assert text.get_window_extent().width >= 0


@pytest.mark.parametrize(
    "keys, error, message",
    [
        ({"fit": "./nowhere"}, MissingResource, "neither a folder"),
        ({"op1": "Z"}, InputError, "op1: 'Z' is not a free parameter"),
        ({"posterior_plots_settings": {"nbins": 3}}, InputError, "nbins"),
        ({"posterior_plots_settings": {"rangex": [2, 1]}}, InputError, "rangex"),
    ],
)
def test_a_bad_card_gets_a_clear_error(joint, tmp_path, keys, error, message):
    keys = {"fit": str(joint.folder), "op1": "W", "op2": "Y"} | keys
    with pytest.raises(error, match=message):
        render(tmp_path, "{@plot_2d_bsm_facs_pair@} {@plot_nd_bsm_facs@}", **keys)


def test_stock_validphys_runs_the_standalone_actions(joint, narrow, tmp_path):
    results = Path(get_nnpdf_profile()["results_path"])
    for fit in (joint, narrow):
        (results / f"stock_{fit.folder.name}").symlink_to(fit.folder)
    card = {
        "fit": "stock_joint",
        "fits": ["stock_joint", "stock_narrow"],
        "simu_parameters": [{"name": "W", "latex": "$w$"}],
        "template_text": "{@bsm_facs_bounds@}\n\n{@bsm_facs_95bounds_fits@}\n\n{@plot_bsm_corr@}",
        "actions_": ["report(main=True)"],
    }
    (tmp_path / "card.yml").write_text(yaml.safe_dump(card))
    command = [sys.executable, "-c", "from validphys.scripts.main import main; main()"]
    command += [tmp_path / "card.yml", "-o", tmp_path / "out", "--no-net", "--formats", "png"]
    command += ["--extra-providers", "validphys_simu.actions.standalone"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stderr
    page = Page(tmp_path / "out/index.html")
    assert (len(page.images), page.missing_files) == (1, [])
    np.testing.assert_allclose(read_table(page, "bsm_facs_bounds")["Std"], joint.coefficients.std())
