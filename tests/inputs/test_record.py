import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from validphys_simu import theory
from validphys_simu.errors import InputError
from validphys_simu.kfactors import DatasetFactors, lookup
from validphys_simu.loader import SimuLoader
from validphys_simu.parameters import Parameter
from validphys_simu.record import (
    builtin_tables_changed,
    read_record,
    update_record,
    verify_for_report,
    verify_kfactors,
    write_record,
)

TOP = "ATLAS_TTBAR_13TEV_TOT_X-SEC"
DRELL_YAN = "ATLAS_Z0_7TEV_49FB_HIMASS"


@pytest.fixture
def fit(card, write, toy_theory):
    folder = write(card, "fit/filter.yml").parent
    write_record(folder, engine="batched")
    return folder


@pytest.fixture
def top_file(toy_theory):
    return toy_theory / "simu_factors" / f"SIMU_{TOP}.yaml"


def test_the_record_names_versions_and_files(fit, top_file):
    record = json.loads((fit / "simu.json").read_text())
    assert (record["format_version"], record["engine"]) == (1, "batched")
    assert record["versions"]["nnpdf"].startswith("4.1")
    assert len(record["kfactors"]) == 2
    assert list(record["kfactors"][TOP].values()) == [
        hashlib.sha256(top_file.read_bytes()).hexdigest()
    ]


def test_a_changed_file_is_refused_but_a_renamed_one_is_not(fit, top_file):
    renamed = top_file.rename(top_file.with_name("SIMU_ATLAS_TTBARTOT_13TEV_FULLLUMI.yaml"))
    verify_kfactors(fit)
    renamed.write_text(renamed.read_text().replace("100.0", "101.0"))
    with pytest.raises(
        InputError, match="changed since .* set up: .*SIMU_ATLAS_TTBARTOT_13TEV_FULLLUMI.yaml"
    ):
        verify_kfactors(fit)


def test_a_copied_fit_opens_without_its_files(fit, top_file):
    recorded = read_record(fit)
    shutil.rmtree(top_file.parent)
    verify_kfactors(fit)
    assert read_record(fit) == recorded


def test_writers_keep_each_others_fields(fit):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: update_record(fit, **{f"job{n}": n}), range(8)))
    assert read_record(fit).keys() >= {"kfactors", *(f"job{n}" for n in range(8))}


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format_version": 2}', "Upgrade n3fit-simu"), ('{"format', "damaged"), ("[]", "damaged")],
)
def test_an_unreadable_record_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read_record(write(text, "fit/simu.json").parent)


def test_another_programs_fit_has_an_empty_record(tmp_path):
    assert read_record(tmp_path) == {}


@pytest.fixture
def builtin_fit(card, write):
    card["theory"]["theoryid"] = "builtin"
    card["dataset_inputs"] = [{"dataset": DRELL_YAN, "simu_fac": "EFT_LO"}]
    card["simu_parameters"] = [{"name": "W"}]
    folder = write(card, "fit/filter.yml").parent
    write_record(folder)
    return folder


@pytest.fixture
def upgraded(builtin_fit, tmp_path, monkeypatch):
    """The folder of the built-in theory of a later release, so far with the same contents."""
    folder = shutil.copytree(theory.theory_folder(), tmp_path / "upgraded")
    monkeypatch.setattr(theory, "theory_folder", lambda name: folder)
    monkeypatch.setattr(theory, "theory_inputs", lambda name: "a later release")
    return folder


def w_terms(fit_folder):
    dataset = SimuLoader().check_dataset(DRELL_YAN, theoryid="builtin", cuts="nocuts")
    factors = DatasetFactors.of(dataset, fit_folder)
    return factors.kfactor("EFT_LO", [Parameter("W", {"W": 1})]).terms[0].tolist()


def test_reports_keep_the_builtin_kfactors_of_the_fit(builtin_fit, upgraded, write, monkeypatch):
    verify_kfactors(builtin_fit)
    fitted = w_terms(None)
    other = {"EFT_LO": {"SM": [1] * 13, "W": [7] * 13}}
    write(other, f"upgraded/simu_factors/SIMU_{DRELL_YAN}.yaml")
    verify_for_report(builtin_fit)
    assert (w_terms(builtin_fit), w_terms(None)) == (fitted, [7] * 13)
    with pytest.raises(InputError, match="K-factor files have changed"):
        verify_kfactors(builtin_fit)
    own = write(other, f"simudata/SIMU_{DRELL_YAN}.yaml")
    monkeypatch.setattr(lookup, "_data_path", lambda: [own.parent])
    with pytest.raises(InputError, match="K-factor files have changed.*simudata"):
        verify_for_report(builtin_fit)


def test_changed_builtin_tables_stop_a_fit_but_not_a_report(builtin_fit, upgraded, caplog):
    assert not builtin_tables_changed(builtin_fit)
    for table in upgraded.glob("fastkernel/*"):
        table.write_bytes(b"another table")
    verify_for_report(builtin_fit)
    assert "computed with today's tables" in caplog.text
    with pytest.raises(InputError, match="built-in theory has changed"):
        verify_kfactors(builtin_fit)
