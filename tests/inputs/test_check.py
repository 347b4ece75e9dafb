import subprocess
import sys

import pytest

from validphys_simu.check import check_card, require_ready
from validphys_simu.io.errors import InputError, MissingResource

TOP, DRELL_YAN = "ATLAS_TTBAR_13TEV_TOT_X-SEC", "ATLAS_Z0_7TEV_49FB_HIMASS"
PARTONS = ("sng", "g", "v", "v3", "v8", "t3", "t8")
WITHOUT_CHARM = {
    "fitting": {
        "fitbasis": "NN31PC",
        "basis": [{"fl": name, "smallx": [0.5, 1], "largex": [2, 3]} for name in PARTONS],
    }
}


def row_of(text, dataset):
    return next(line.split() for line in text.splitlines() if line.startswith(dataset))


def test_a_good_card_shows_what_acts_where(card, write, toy_theory):
    text, status = check_card(write(card | {"simu_order": 2}))
    assert status == 0
    assert row_of(text, TOP) == [TOP, "1/1", "EFT_LO", "2", "OtG"]
    assert row_of(text, DRELL_YAN) == [DRELL_YAN, "5/13", "EFT_LO", "1", "W"]
    assert f"the terms end sooner in {DRELL_YAN}" in text
    assert f"cuts remove points of {DRELL_YAN}" in text
    uncut, _ = check_card(write(card | {"drop_internal_rules": [DRELL_YAN]}))
    assert row_of(uncut, DRELL_YAN)[1] == "13/13"


def test_a_dataset_that_nothing_acts_on_is_pointed_out(card, write, toy_theory):
    text, status = check_card(write(card | {"simu_parameters": [{"name": "OtG"}]}))
    assert (status, row_of(text, DRELL_YAN)[-1]) == (0, "none")
    assert f"none acts on {DRELL_YAN}" in text and "SIMU_ATLASZHIGHMASS49FB.yaml" in text


def test_problems_and_missing_resources_come_together(card, write, toy_theory):
    card["datacuts"]["t0pdfset"] = "no_such_set"
    card["dataset_inputs"].append({"dataset": "NMC"})
    card["load_weights_from_fit"] = "no_such_fit"
    text, status = check_card(write(card))
    assert status == 3
    assert all(cause in text for cause in ("vp-get pdf", "vp-get fit", "no FK table for NMC"))
    with pytest.raises(MissingResource, match="no_such_set"):
        require_ready(write(card))
    card["dataset_inputs"][0]["simu_fac"] = "EFT_NLO"
    card["dataset_inputs"].append({"dataset": "NO_SUCH_DATA"})
    card["nnsed"] = card.pop("nnseed")
    text, status = check_card(write(card))
    assert status == 2
    causes = ("vp-get pdf", "has no block 'EFT_NLO'", "no dataset NO_SUCH_DATA", "mean 'nnseed'")
    assert all(cause in text for cause in causes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"simu_parameters": [{"name": "Otg"}]}, "operator 'Otg' in its 'simu_fac' block. Did you"),
        (
            {"simu_parameters": [{"name": "Y", "linear_combination": {"Olq3": 1, "Oeu": 2}}]},
            "simu_parameters[Y]: no dataset has the operator 'Oeu'",
        ),
        ({"dataset_inputs": [{"dataset": DRELL_YAN}]}, "Add 'simu_fac: BLOCK'"),
        (WITHOUT_CHARM, "has fitted charm. Use a basis with charm"),
        ({"simu_injection": [{"name": "OtG", "value": 1}]}, "Add 'contamination: BLOCK'"),
        (
            {"simu_injection": [{"name": "OtG", "value": 1}], "closuretest": {"fakedata": True}},
            "use 'closuretest.contamination_parameters'",
        ),
        (
            {"dataset_inputs": [{"dataset": DRELL_YAN, "use_fixed_predictions": True}]},
            "has no 'SM_fixed'",
        ),
        ({"added_filter_rules": [{"dataset": DRELL_YAN, "rule": "mass > 1"}]}, "name 'mass'"),
        ({"added_filter_rules": [{"dataset": DRELL_YAN, "rule": "idat < 0"}]}, "No point of"),
        ({"added_filter_rules": [{"process_type": "ABC", "rule": "idat > 0"}]}, "names 'ABC'"),
        (
            {
                "added_filter_rules": [
                    {"dataset": TOP, "rule": "a", "local_variables": {"a": "1/0"}}
                ]
            },
            "division by zero",
        ),
        ({"dataset_inputs": [{"dataset": "ATHENA_NC_140GEV_EP_ALL"}]}, "EP_ALL has a value"),
        ({"frozen_pdf": "simu-t0", "load": "weights.h5"}, "each name a PDF to start from"),
        ({"closuretest": {"fakedata": True}}, "closuretest.fakepdf: this key is required"),
        ({"theory": {"theoryid": "builtin-as2"}}, "is not a built-in theory"),
    ],
)
def test_a_wrong_card_stops_before_training(card, write, toy_theory, change, message):
    with pytest.raises(InputError) as error:
        require_ready(write(card | change))
    assert message in str(error.value)


def test_each_dataset_that_needs_a_variant_is_named(card, write, toy_theory):
    names = ["NMC_NC_NOTFIXED_EM-F2", "SLAC_NC_NOTFIXED_P_EM-F2"]
    card["dataset_inputs"] += [{"dataset": name} for name in names]
    text, status = check_card(write(card))
    assert status == 2 and all(f"Dataset {name}: Missing" in text for name in names)


def test_saving_a_frozen_pdf_is_pointed_out(card, write, toy_theory):
    card["save"] = "weights.h5"
    assert "'save' has no effect" not in check_card(write(card)).text
    assert "'save' has no effect" in check_card(write(card | {"frozen_pdf": "simu-t0"})).text


def test_missing_weights_are_explained(card, write, toy_theory, tmp_path):
    renamed = write("", "weights.weights.h5")
    text, status = check_card(write(card | {"load": str(tmp_path / "weights.h5")}))
    assert status == 3 and f"Keras 3 saved it as {renamed}" in text
    text, status = check_card(write(card | {"load_weights_from_fit": "~no_such_user/fit"}))
    assert status == 3 and "Give the path of its folder" in text


def test_an_unreadable_card_is_a_verdict_too(tmp_path):
    text, status = check_card(tmp_path / "absent.yml")
    assert status == 2
    assert "absent.yml: no such file" in text


def test_checking_needs_no_tensorflow_and_builds_no_theory(card, write, tmp_path, monkeypatch):
    card["theory"]["theoryid"] = "builtin"
    card["dataset_inputs"] = [{"dataset": DRELL_YAN, "simu_fac": "EFT_LO"}]
    card["simu_parameters"] = [{"name": "W"}, {"name": "OtG"}]
    monkeypatch.setenv("SIMUFIT_CACHE", str(tmp_path / "cache"))
    script = (
        "import sys; from validphys_simu.check import check_card;"
        "print(check_card(sys.argv[1]).text, {'tensorflow', 'keras', 'hoppet'} & set(sys.modules))"
    )
    text = subprocess.check_output([sys.executable, "-c", script, write(card)], text=True)
    assert row_of(text, DRELL_YAN)[-1] == "W"
    assert "no dataset has the operator 'OtG'" in text
    assert text.endswith(" set()\n")
    assert not list(tmp_path.glob("cache/*/theories"))
