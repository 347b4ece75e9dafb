"""`simufit check` exits with 0 only if the fit can run, and says why not in few words."""

import os
from pathlib import Path

import pytest
from data import grids

from validphys_simu.check import check_card, host_sections
from validphys_simu.check.grouping import grouped

SCALES = {"point_prescriptions": ["3 point"], "pdf": "simu-t0"}
TRIALS = {"hyperscan": "scan", "thermalization": 1, "number_of_trials": 2}
OFFICIAL = {"theory": {"theoryid": 708}}


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"save": False, "load": False}, 0, "ready to fit"),
        ({"use_cuts": "fromintersection"}, 2, "must be inside 'datacuts'"),
        # From nnpdf's table of variations: both scales doubled, and both halved.
        ({"theorycovmatconfig": SCALES, **OFFICIAL}, 3, "varied theories 712, 704 are not"),
        ({"theorycovmatconfig": SCALES | {"pdf": "absent"}, **OFFICIAL}, 3, "vp-get pdf absent"),
        ({"theorycovmatconfig": {"point_prescriptions": ["3 point"]}}, 2, "add the key 'pdf'"),
        ({"theorycovmatconfig": SCALES, "theory": {"theoryid": "builtin"}}, 2, "no scale var"),
        ({"theorycovmatconfig": {"user_covmat_path": "absent.csv"}}, 3, "no file absent.csv"),
        ({"trial_specs": TRIALS}, 2, "parameters.epochs: comes from 'trial_specs'"),
        ({"trial_specs": TRIALS, "parameters": {}}, 3, "vp-get hyperscan scan"),
        ({"hyperscan_config": {"stopping": {}}}, 0, "pip install 'nnpdf[hyperopt]'"),
        ({"fiatlux": {"luxset": "simu-t0"}}, 3, "pip install 'nnpdf[qed]'"),
        ({"positivity_bound": {"unpolarized_bc": "absent", "n_std": 1}}, 3, "vp-get pdf absent"),
    ],
)
def test_the_hosts_keys_are_followed(card, write, toy_theory, monkeypatch, change, status, message):
    monkeypatch.setattr(host_sections, "find_spec", lambda name: None)
    verdict = check_card(write(card | change))
    assert (verdict.exit_status, message in verdict.text) == (status, True), verdict.text


def test_momentum_is_not_ignored_silently(card, write, toy_theory):
    card["parameters"]["optimizer"] = {"optimizer_name": "SGD", "momentum": 0.9}
    assert "optimizer.momentum: has no effect" in check_card(write(card)).text


def test_a_damaged_table_is_named(card, write, toy_theory):
    table = next(toy_theory.glob("fastkernel/*HIMASS*"))
    table.write_bytes(table.read_bytes()[:200])
    text, status = check_card(write(card))
    assert status == 2 and f"{table} is damaged" in text


def test_a_set_that_starts_above_q0_is_refused(card, write, toy_theory, tmp_path):
    card["datacuts"]["t0pdfset"] = str(grids.write_set(tmp_path / "high", [[2.5, 3, 4, 5]]))
    text, status = check_card(write(card))
    assert status == 2 and "high starts at Q = 2.5 GeV" in text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("data_path: [{}/absent]", "there is no folder"),
        ("data_path: {}", "must be a list"),
        ("data_path: ['~']", "does not expand"),
        ("datapath: [{}]", "Did you mean 'data_path'"),
    ],
)
def test_a_mistyped_data_path_is_named(card, write, toy_theory, monkeypatch, line, message):
    share = Path(os.environ["NNPDF_PROFILE_PATH"]).parent
    profile = write(f"nnpdf_share: {share}\n{line.format(share)}\n", "profile.yaml")
    monkeypatch.setenv("NNPDF_PROFILE_PATH", str(profile))
    text, status = check_card(write(card))
    assert status and f"{profile}: " in text and message in text


def test_findings_of_one_kind_are_given_once():
    lacking = [f"No table for SET_{n} (/theory/FK_{n}.dat is missing). Get it." for n in range(3)]
    unknown = [f"No set {name}." for name in ("ABC", "DEF")] + ["No set GHI. Did you mean 'GH'?"]
    distinct = [f"SET_{n} has no block '{block}'." for n, block in enumerate(["LO", "NLO", "CF"])]
    assert grouped([*lacking, *unknown, *distinct, lacking[0]]) == [
        f"{lacking[0]}\n  Likewise for 2 more: SET_1, SET_2.",
        "No set ABC.\n  Likewise for 2 more: DEF, GHI (GH?).",
        *distinct,
    ]
