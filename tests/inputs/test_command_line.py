"""Bad input, given to `simufit` itself: a named cause, the right status, and no fit folder."""

import sys

import pytest
import yaml
from nnpdf_data.utils import get_nnpdf_profile

from n3fit_simu.cli import main
from validphys_simu import check

TOP_FILE = "simu_factors/SIMU_ATLAS_TTBAR_13TEV_TOT_X-SEC.yaml"
GOOD = {"SM": [400.0], "OtG": [100.0]}

# The top-pair file, the card's parameters, the exit status and the cause.
FAULTS = {
    "no file": (None, None, 3, "ATLAS_TTBAR_13TEV_TOT_X-SEC has no K-factor file"),
    "no block": ({"EFT_NLO": GOOD}, None, 2, "has no block 'EFT_LO'. Its blocks are: EFT_NLO"),
    "no SM": ({"EFT_LO": {"OtG": [1.0]}}, None, 2, "block 'EFT_LO' has no 'SM' row"),
    "one long row": ({"EFT_LO": GOOD | {"OtG": [1, 2]}}, None, 2, "2 values for 'OtG' but 1"),
    "long rows": ({"EFT_LO": {"SM": [1, 2], "OtG": [1, 2]}}, None, 2, "has 1 points before cuts"),
    "NaN": ({"EFT_LO": GOOD | {"OtG": [float("nan")]}}, None, 2, "'.nan' at point 1 of 'OtG'"),
    "SM is 0": ({"EFT_LO": GOOD | {"SM": [0]}}, None, 2, "SM = 0 under a non-zero 'OtG'"),
    "parameter": ({"EFT_LO": GOOD}, [{"name": "OtW"}], 2, "no dataset has the operator 'OtW'"),
    "operator": (
        {"EFT_LO": GOOD},
        [{"name": "c", "linear_combination": {"OtG": 1, "Olq1": 2}}],
        2,
        "simu_parameters[c]: no dataset has the operator 'Olq1'",
    ),
}


@pytest.mark.parametrize("command", ["check", "setup", "run"])
@pytest.mark.parametrize("fault", FAULTS)
def test_bad_input_stops_with_its_cause(
    card, write, toy_theory, tmp_path, monkeypatch, capsys, command, fault
):
    content, parameters, status, cause = FAULTS[fault]
    (toy_theory / TOP_FILE).unlink()
    if content:
        (toy_theory / TOP_FILE).write_text(yaml.safe_dump(content))
    path = write(card | {"simu_parameters": parameters or card["simu_parameters"]})
    monkeypatch.chdir(tmp_path)
    assert main([command, str(path)]) == status
    assert cause in "".join(capsys.readouterr())
    assert list(tmp_path.iterdir()) == [path]


def test_a_read_only_installation_is_told_where_to_put_nnpdfs_folders(
    card, write, tmp_path, monkeypatch, capsys
):
    # A file in the way stops root too.
    write("", "prefix/share")
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "prefix"))
    profile = write({"nnpdf_share": "RELATIVE_TO_PYTHON"}, "nnprofile.yaml")
    monkeypatch.setattr(check, "check_card", lambda path: get_nnpdf_profile(profile))
    assert main(["check", str(write(card))]) == 1
    assert "nnpdf_share: ~/.local/share/NNPDF" in capsys.readouterr().err
