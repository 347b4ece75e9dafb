import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from validphys_simu.cache import cached, digest


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMUFIT_CACHE", str(tmp_path / "cache"))


def test_a_changed_file_is_a_new_entry_whatever_its_date(tmp_path):
    source = tmp_path / "input"
    for text in ("one", "two"):
        source.write_text(text)
        assert cached("test", source, source.read_text) == text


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


def test_digests_tell_apart_shape_type_and_nesting():
    zeros = np.zeros(4)
    inputs = [zeros, zeros.reshape(2, 2), zeros.view(int), ["a", "b"], [["a"], "b"], "ab", 1, "1"]
    assert len({digest(value) for value in inputs}) == len(inputs)
    with pytest.raises(TypeError):
        digest(object())
