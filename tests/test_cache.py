import importlib
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from types import SimpleNamespace

import numpy as np
import pytest

from validphys_simu.io import known_files
from validphys_simu.io.cache import cached, cached_folder, record_additions
from validphys_simu.io.code_identity import source_digest
from validphys_simu.io.digests import digest, file_digest
from validphys_simu.io.errors import InputError


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMUFIT_CACHE", str(tmp_path / "cache"))


def test_a_changed_file_is_a_new_entry_whatever_its_date(tmp_path):
    source = tmp_path / "input"
    for text in ("one", "two"):
        source.write_text(text)
        assert cached("test", source, source.read_text) == text


def test_a_large_file_is_read_again_only_if_it_may_have_changed(tmp_path, monkeypatch):
    path, read, began = tmp_path / "table", [], time.time()
    monkeypatch.setattr(known_files, "file_digest", lambda p: read.append(p) or file_digest(p))

    def in_a_new_job(seconds_later):
        known_files._digest.cache_clear()
        with monkeypatch.context() as patch:
            patch.setattr(known_files, "time", SimpleNamespace(time=lambda: began + seconds_later))
            assert known_files.file_digests([path]) == [sha256(path.read_bytes()).hexdigest()]
        return len(read)

    path.write_bytes(b"a" * 2**21)
    assert [in_a_new_job(later) for later in (0, 0, 600, 600)] == [1, 2, 3, 3]
    before = path.stat()
    time.sleep(0.05)
    path.write_bytes(b"b" * 2**21)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert in_a_new_job(600) == 4


def test_jobs_that_start_together_compute_once():
    calls = []

    def compute():
        calls.append(1)
        time.sleep(0.1)
        return np.arange(3)

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: cached("test", "key", compute), range(4)))
    assert len(calls) == 1
    np.testing.assert_array_equal(results, [[0, 1, 2]] * 4)


def test_a_failed_computation_leaves_no_entry():
    with pytest.raises(ZeroDivisionError):
        cached("test", "key", lambda: 1 / 0)
    assert cached("test", "key", lambda: 2) == 2


@pytest.mark.parametrize("pattern", ["value", ".sizes.json"])
def test_a_truncated_entry_is_built_again(tmp_path, pattern):
    cached("test", "key", lambda: np.arange(100))
    os.truncate(next(tmp_path.rglob(pattern)), 5)
    np.testing.assert_array_equal(cached("test", "key", lambda: np.arange(100)), range(100))


def test_a_file_that_was_added_later_is_guarded_too():
    folder = cached_folder("test", "key", lambda draft: None)
    (folder / "table").write_text("whole")
    record_additions(folder)
    assert (cached_folder("test", "key", lambda draft: None) / "table").exists()
    (folder / "table").write_text("cut")
    assert not (cached_folder("test", "key", lambda draft: None) / "table").exists()


def test_an_edit_of_any_module_of_the_package_is_a_new_entry(tmp_path, monkeypatch):
    (package := tmp_path / "toy_package").mkdir()
    (package / "__init__.py").write_text("def compute():\n    return next(counter)\n")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module(package.name)
    monkeypatch.setitem(sys.modules, package.name, module)
    module.counter, results = iter(range(3)), []
    for text in ("a = 1", "a = 1", "a = 2"):
        (package / "other.py").write_text(text)
        source_digest.cache_clear()
        results.append(cached("test", "key", module.compute))
    assert results == [0, 0, 1]


@pytest.mark.parametrize("pattern", ["cache", "cache/user-*"])
def test_a_cache_that_others_can_write_is_not_opened(tmp_path, pattern):
    cached("test", "key", lambda: 1)
    (folder := next(tmp_path.glob(pattern))).chmod(0o777)
    with pytest.raises(InputError, match=f"{folder}.*Set SIMUFIT_CACHE"):
        cached("test", "key", lambda: 1)


def test_entries_are_private_whatever_the_umask(tmp_path):
    (tmp_path / "cache").mkdir(0o755)
    previous = os.umask(0)
    try:
        folder = cached_folder("test", "key", lambda draft: None)
    finally:
        os.umask(previous)
    assert folder.parents[1].stat().st_mode & 0o777 == 0o700


def test_digests_tell_apart_shape_type_and_nesting():
    zeros = np.zeros(4)
    inputs = [zeros, zeros.reshape(2, 2), zeros.view(int), ["a", "b"], [["a"], "b"], "ab", 1, "1"]
    assert len({digest(value) for value in inputs}) == len(inputs)
    with pytest.raises(TypeError):
        digest(object())
