"""Keeps every test offline, and away from the user's own profile, PDFs and cache."""

import atexit
import gc
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
# Long groups come first, so that the workers end together. While one of them builds the theory,
# the other tests inference, which needs none.
FIRST_GROUPS = ("closure_run", "batched.test_engine", "inference", "fits", "test_manual", "method")

gc.set_threshold(100_000)  # as the command does
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def go_offline():
    scratch = tempfile.TemporaryDirectory(prefix="simufit-tests-")
    atexit.register(scratch.cleanup)
    share = Path(scratch.name)
    (share / "theories").mkdir()
    (share / "lhapdf").mkdir()
    profile = [f"nnpdf_share: {share}", "reports_root_url: ''"]
    for resource in ("fit", "hyperscan", "theory", "eko", "photon_qed", "lhapdf", "nnpdf_pdfs"):
        profile.append(f"{resource}_urls: []")
    if SHARED_DATA.is_dir():
        (share / "theories/theory_200").symlink_to(SHARED_DATA / "theories/theory_200")
        (share / "lhapdf/nnpdf40-like").symlink_to(SHARED_DATA / "lhapdf/nnpdf40-like")
        profile.append(f"data_path: [{SHARED_DATA / 'commondata/yaml'}]")
    (share / "nnprofile.yaml").write_text("\n".join(profile))
    os.environ["NNPDF_PROFILE_PATH"] = str(share / "nnprofile.yaml")
    os.environ["LHAPDF_DATA_PATH"] = str(share / "lhapdf")
    # Parallel workers inherit the variable, and so build the built-in theory once.
    os.environ.setdefault("SIMUFIT_CACHE", str(share / "cache"))
    os.environ["MPLBACKEND"] = "Agg"
    # Each worker has a core of its own.
    os.environ["OMP_NUM_THREADS"] = "1"


# nnpdf reads its profile on import, which another conftest.py may do before any hook runs.
go_offline()


@pytest.fixture(scope="session")
def shared_data():
    """Published files for validation, which the project does not ship."""
    if not SHARED_DATA.is_dir():
        pytest.skip(f"needs the validation files in {SHARED_DATA}")
    return SHARED_DATA


def group_of(item):
    """Tests that share a dear fixture or theory go to one worker, which makes it only once."""
    builds_theories = "alphas" in item.name and item.get_closest_marker("slow")
    if "closure_run" in item.fixturenames or builds_theories:
        return "closure_run"
    return ".".join(item.path.relative_to(Path(__file__).parent).with_suffix("").parts)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "closure_run" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    items.sort(key=lambda item: [not group_of(item).startswith(start) for start in FIRST_GROUPS])


def pytest_collection_finish():
    # n3fit collects garbage for each model, which would visit all of TensorFlow and JAX.
    gc.freeze()
