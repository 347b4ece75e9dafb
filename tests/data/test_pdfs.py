import subprocess
import sys

import numpy as np
import pytest
from data import toys
from hypothesis import given
from hypothesis import strategies as st
from validphys.core import MCStats
from validphys.gridvalues import central_grid_values, grid_values

from validphys_simu.io.errors import InputError
from validphys_simu.lhapdf.sets import FolderPDF, NeoMember, ReplicaStats
from validphys_simu.theory.reference_pdf import t0_folder


@pytest.fixture(scope="module")
def pdf(tmp_path_factory):
    return FolderPDF(toys.write_pdf(tmp_path_factory.mktemp("pdfs") / "toy"))


@given(
    st.lists(st.sampled_from(toys.PIDS), min_size=1, max_size=3),
    st.lists(st.floats(1e-8, 0.99), min_size=1, max_size=4),
    st.lists(st.floats(1.7, 9e3), min_size=1, max_size=4),
)
def test_any_grid_has_the_axes_member_flavour_x_q(pdf, pids, xs, qs):
    expected = [[[[toys.xf(m, p, x, q) for q in qs] for x in xs] for p in pids] for m in range(3)]
    np.testing.assert_allclose(grid_values(pdf, pids, xs, qs), expected, rtol=1e-10)
    np.testing.assert_allclose(central_grid_values(pdf, pids, xs, qs), expected[:1], rtol=1e-10)


def test_members_answer_the_calls_that_the_host_makes_of_lhapdf(pdf):
    member, truth = pdf.load().members[2], toys.xf(2, 21, 0.1, 10.0)
    assert pdf.load().xfxQ(0.1, 10.0, 2, 21) == pytest.approx(truth)
    assert member.xfxQ(0.1, 10.0)[21] == pytest.approx(truth)
    assert member.xfxQ2(21, 0.1, 100.0) == pytest.approx(truth)
    paired = member.xfxQ(21, np.array([0.2, 0.1]), np.array([5.0, 10.0]))
    np.testing.assert_allclose(paired, [toys.xf(2, 21, 0.2, 5.0), truth])
    assert sorted(member.flavors()) == sorted(toys.PIDS)
    assert member.alphasQ(50.0) == pytest.approx(0.3 - 0.02 * np.log(50))


def test_points_just_off_the_grid_continue_it(pdf):
    """Official tables have a node at x = 9.9e-10, and Q0 comes from a square root."""
    x, q = 0.99999e-9, toys.Q0 * (1 - 1e-14)
    edge = toys.xf(0, 21, x, toys.Q0)
    assert grid_values(pdf, [21], [x], [q])[0].item() == pytest.approx(edge, rel=1e-5)
    assert pdf.load().central_member.xfxQ(x, q)[21] == pytest.approx(edge, rel=1e-5)


@pytest.fixture(scope="module")
def curved():
    """Unlike the toy set, which any interpolation reproduces."""
    return FolderPDF(t0_folder()).load()


@given(st.sampled_from([-2, 0, 21, 1, 5]), st.floats(-20, 0), st.floats(np.log(1.7), np.log(9e4)))
def test_grids_agree_with_the_library_point_by_point(curved, pid, log_x, log_q):
    x, q = np.exp([log_x, log_q])
    expected = curved.xfxQ(x, q, 0, pid or 21)
    assert curved.grid_values([pid], [x], [q]).item() == pytest.approx(expected, 1e-10, 1e-13)


def test_a_damaged_row_is_named(tmp_path):
    damaged = FolderPDF(toys.write_pdf(tmp_path / "toy"))
    lines = damaged.member_path(1).read_text().splitlines()
    damaged.member_path(1).write_text("\n".join(lines[:9] + lines[10:]))
    with pytest.raises(InputError, match="toy_0001.dat is damaged"):
        NeoMember(damaged.member_path(1), {}).grid([21], np.array([0.1]), np.array([10.0]))


def test_a_gap_between_blocks_in_q_is_bridged(shared_data):
    """This set has no block between 4.92 and 5.55 GeV."""
    real = FolderPDF(shared_data / "lhapdf/nnpdf40-like")
    below, *inside, above = grid_values(real, [21], [0.01], [4.9, 5.0, 5.5, 5.6]).ravel()
    assert all(below < value < above for value in inside)


def test_an_absent_flavour_is_zero(pdf):
    assert not grid_values(pdf, [6, 22], [0.1], [10.0]).any()


def test_the_central_view_has_one_member(pdf):
    assert grid_values(pdf.make_only_cv(), [21], [0.1], [10.0]).shape == (1, 1, 1, 1)
    assert pdf.make_only_cv() != pdf


def test_sets_of_one_name_in_two_folders_stay_apart(pdf, tmp_path):
    other = FolderPDF(toys.write_pdf(tmp_path / "toy", scale=2.0))
    values = [grid_values(each, [21], [0.1], [10.0]) for each in (pdf, other)]
    np.testing.assert_allclose(values[1], 2 * values[0])


@pytest.mark.parametrize(("force_positive", "sign"), [(0, -1), (1, 0)])
def test_force_positive_is_honoured(tmp_path, force_positive, sign):
    negative = toys.write_pdf(tmp_path / "toy", scale=-1.0, ForcePositive=force_positive)
    assert np.all(np.sign(grid_values(FolderPDF(negative), [21], [0.1], [10.0])) == sign)


@pytest.mark.parametrize("keep", [None, 500])
def test_a_missing_or_truncated_member_is_named(tmp_path, keep):
    damaged = FolderPDF(toys.write_pdf(tmp_path / "toy"))
    text = damaged.member_path(1).read_text()
    damaged.member_path(1).unlink()
    if keep:
        damaged.member_path(1).write_text(text[:keep])
    with pytest.raises(InputError, match="toy_0001.dat"):
        damaged.load()


def test_evaluation_leaves_tensorflow_unimported(pdf):
    script = (
        "import pathlib, sys, validphys_simu.data.parameter_config, validphys_simu.data.providers\n"
        "from validphys_simu.lhapdf.sets import FolderPDF\n"
        "FolderPDF(pathlib.Path(sys.argv[1])).load().grid_values([21], [0.1], [10])\n"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, pdf.folder], check=True)


def test_a_real_set_returns_its_stored_values_at_the_knots(shared_data):
    real = FolderPDF(shared_data / "lhapdf/nnpdf40-like")
    xs, qs, pids, *rows = real.member_path(0).read_text().split("---\n")[1].splitlines()
    xs, qs, pids = (np.array(line.split(), dtype=float) for line in (xs, qs, pids))
    stored = np.loadtxt(rows).reshape(len(xs), len(qs), -1).transpose(2, 0, 1)
    # The last Q knot belongs to the next block too.
    values = grid_values(real, pids.astype(int), xs, qs[:-1])[0]
    np.testing.assert_allclose(values, stored[..., :-1], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("value", [1.0, np.nan])
def test_the_band_of_replicas_is_nnpdfs(value):
    members = np.random.default_rng(0).normal(size=(30, 2, 4))
    members[3, 0, 0] = value
    np.testing.assert_allclose(ReplicaStats(members).errorbar68(), MCStats(members).errorbar68())
