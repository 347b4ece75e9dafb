"""A fit's folder: nnpdf reads it, and no interruption or second job spoils it."""

import errno
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from cards import edit, job_of, small_card
from n3fit.n3fit_checks_provider import fktable_hasher
from validphys.fitdata import load_fitinfo

from n3fit_simu.batched import engine
from n3fit_simu.batched.checkpoints import save_checkpoint
from n3fit_simu.cli import main
from n3fit_simu.fitting import batches, simultaneous, tsv
from validphys_simu.io.layout import finished_replicas, replica_folder, summary_file
from validphys_simu.results import provenance
from validphys_simu.results.record import read_record
from validphys_simu.runcard import read_fit_card


def simufit(*arguments):
    return main(list(map(str, arguments)))


def fit(card, folder, first=1, last=2):
    return simufit("fit", card, first, "-r", last, "-o", folder)


def outputs(folder):
    """All that a replica holds, but for the file with its timing."""
    files = folder.glob("nnfit/replica_*/*")
    return {str(f.relative_to(folder)): f.read_bytes() for f in files if f.suffix != ".json"}


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    return small_card(tmp_path_factory.mktemp("folder"), network={"epochs": 400}, maxcores=1)


@pytest.fixture(scope="module")
def prepared(card):
    folder = card.parent / "prepared" / "small"
    assert simufit("setup", card, "-o", folder) == 0
    return folder


@pytest.fixture(scope="module")
def finished(card, prepared):
    folder = shutil.copytree(prepared, card.parent / "finished" / "small")
    assert fit(card, folder) == 0
    return folder


@pytest.fixture
def folder(prepared, tmp_path):
    return shutil.copytree(prepared, tmp_path / "small")


@pytest.mark.slow
def test_nnpdf_reads_a_replica(finished):
    replica = replica_folder(finished, 1)
    info = load_fitinfo(replica, "small")
    assert info.chi2 == json.loads((replica / "small.json").read_text())["chi2"]
    assert len(info.arclengths) == 5
    assert pd.read_csv(replica / "bsm_fac.csv", index_col=0).columns.tolist() == ["W"]
    assert read_record(finished)["engines"] == ["batched"]


@pytest.mark.parametrize("cause", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
@pytest.mark.slow
def test_an_interrupted_fit_goes_on_to_the_same_result(card, folder, finished, cause, capfd):
    with pytest.MonkeyPatch.context() as patch:
        module, name = (engine, "save_checkpoint") if cause.args == () else (tsv, "write_column")
        original, calls = getattr(module, name), []

        def fail_in_time(*arguments):
            calls.append(original(*arguments))
            if len(calls) == 4:
                raise cause

        patch.setattr(engine, "_CHECKPOINT_SECONDS", 0)
        patch.setattr(module, name, fail_in_time)
        assert fit(card, folder) in (1, 130)
    assert "same command" in capfd.readouterr().err
    assert len(finished_replicas(folder)) < 2 and list(
        folder.glob("nnfit/checkpoint_*/model_progress.npz")
    )
    assert outputs(folder).items() <= outputs(finished).items()
    assert fit(card, folder) == 0
    assert outputs(folder) == outputs(finished)
    assert not list(folder.glob("nnfit/checkpoint_*"))


@pytest.mark.slow
def test_a_refilled_batch_writes_as_it_goes_and_resumes_to_the_same_result(
    card, prepared, folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(batches, "_LARGEST_ON_A_CORE", 2)
    monkeypatch.setattr(simultaneous, "_LEAVING_TOGETHER", 1)
    monkeypatch.setattr(engine, "_CHECKPOINT_SECONDS", 0)
    whole = shutil.copytree(prepared, tmp_path / "whole" / "small")
    for own in (whole, folder):
        assert fit(card, own, 2, 2) == 0
    assert fit(card, whole, 1, 6) == 0

    def stop_in_the_second_cohort(path, progress):
        save_checkpoint(path, progress)
        if len(finished_replicas(folder)) > 1:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(engine, "save_checkpoint", stop_in_the_second_cohort)
        assert fit(card, folder, 1, 6) == 130
    written = set(finished_replicas(folder)) - {2}
    assert written and written <= {1, 3}
    shutil.rmtree(replica_folder(folder, lost := min(written)))
    assert fit(card, folder, 1, 6) == 0
    assert sorted(finished_replicas(folder)) == [1, 2, 3, 4, 5, 6]
    # The lost replica has been fitted again, alone.
    for own in (whole, folder):
        shutil.rmtree(replica_folder(own, lost))
    assert outputs(folder) == outputs(whole)


@pytest.mark.parametrize("listed", [None, "", "5", "[1, 2, 3]"])
def test_a_checkpoint_serves_only_the_replicas_that_it_lists(tmp_path, listed):
    ((_, checkpoints),) = batches.remaining(tmp_path, [[1, 2, 3]])
    for path in (checkpoints / "model_progress.npz", summary_file(tmp_path, 1)):
        path.parent.mkdir(parents=True)
        path.touch()
    if listed is not None:
        (checkpoints / "replicas.json").write_text(listed)
    ((numbers, _),) = batches.remaining(tmp_path, [[1, 2, 3]])
    expected = ([1, 2, 3], True) if listed == "[1, 2, 3]" else ([2, 3], False)
    assert (numbers, checkpoints.exists()) == expected


@pytest.mark.slow
def test_another_runcard_never_touches_a_fit(card, finished, tmp_path, capfd):
    other = edit(shutil.copy(card, tmp_path / "other.yml"), lambda keys: keys.update(nnseed=9))
    before = outputs(finished), (finished / "filter.yml").read_bytes()
    for command in (["setup", other], ["run", other], ["fit", other, 3]):
        assert simufit(*command, "-o", finished) == 2
        assert "another runcard" in capfd.readouterr().err
    assert (outputs(finished), (finished / "filter.yml").read_bytes()) == before


def test_a_running_job_protects_its_folder_before_it_has_written(card, folder, tmp_path):
    other = edit(shutil.copy(card, tmp_path / "other.yml"), lambda keys: keys.update(nnseed=9))
    with provenance.claimed(read_fit_card(card), folder):
        assert simufit("setup", other, "-o", folder) == 2
    assert simufit("setup", other, "-o", folder) == 0


def test_a_saved_problem_holds_the_replicas_asked_for(card, folder, tmp_path):
    assert simufit("fit", card, 2, "-r", 4, "-o", folder, "--save-problem", tmp_path / "p") == 0
    weights, _ = joblib.load(tmp_path / "p" / "replicas")
    expected = job_of(card, folder).batched.builder.architecture.initial_weights([2, 3, 4])
    np.testing.assert_array_equal(weights[:, :-1], expected)
    assert not finished_replicas(folder)


def test_help_imports_nothing_slow():
    slow = "{'numpy', 'validphys', 'keras'}"
    script = f"import sys, n3fit_simu.cli; print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_the_list_of_the_tables_md5_sums_is_n3fits(card, prepared, tmp_path):
    datasets = job_of(card, prepared).coefficients.measurements.datasets
    fktable_hasher(SimpleNamespace(datasets=datasets), tmp_path)
    ours, stock = (sorted((own / "md5fk").read_text().splitlines()) for own in (prepared, tmp_path))
    assert ours == stock and len(ours) > len(datasets)
