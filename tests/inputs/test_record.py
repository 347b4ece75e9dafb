import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from validphys_simu.errors import InputError
from validphys_simu.record import read_record, update_record, verify_kfactors, write_record

TOP = "ATLAS_TTBAR_13TEV_TOT_X-SEC"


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
