"""Sets whose replicas are each evolved at their own value of a parameter inside the tables."""

import os
import resource
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from cards import small_card
from eko import EKO
from eko.io.items import Operator
from evolven3fit.eko_utils import construct_eko_cards
from evolven3fit.evolve import ExportGrid, evolve_exportgrids_into_lhapdf
from nnpdf_data.utils import quick_yaml_load
from validphys.loader import Loader

from n3fit_simu.cli import main
from n3fit_simu.commands.evolve import evolve, require_evolution
from n3fit_simu.commands.postfit import run_postfit
from n3fit_simu.fitting.writer import FittedBatch, FittedReplica
from n3fit_simu.model.measurements import Draws
from n3fit_simu.plugin.fit_providers import simu_writer
from validphys_simu.io.errors import InputError, MissingResource
from validphys_simu.lhapdf.lhagrid import read_blocks
from validphys_simu.lhapdf.sets import FolderPDF
from validphys_simu.runcard import read_fit_card
from validphys_simu.theory import evolve_fit, theory_description

Z_MASS = 91.1876
# Official theories by αs, and two that differ from the one at 0.118 in a quark's mass.
OFFICIAL = {0.116: 40010003, 0.117: 40010004, 0.118: 40009000, 0.120: 40010006}
LIGHT_TOP, LIGHT_CHARM = 40009001, 40022003
X = np.geomspace(1e-3, 1, 8)
STOCK_GRID = "PdfType: replica\nFormat: lhagrid1\n---\n"


def in_tables(name, theories):
    nodes = [{"theoryid": theoryid, "value": value} for value, theoryid in theories.items()]
    return {"name": name, "theories": nodes}


def written_fit(parent, theoryid, parameters, coefficients, vetoed=(), alike=False):
    """A fit as the engines hand it over, with a frozen grid, on a few nodes in x for speed."""
    folder, frozen = parent / "fit", parent / "frozen.dat"
    folder.mkdir()
    frozen.write_text(STOCK_GRID)
    keys = {"theory": {"theoryid": theoryid}}
    card = read_fit_card(small_card(folder, "filter", simu_parameters=parameters, **keys))
    numbers = range(1, len(coefficients) + 1)
    replicas = [
        FittedReplica(
            np.array(values),
            np.ones(3),
            "constraints" if number in vetoed else None,
            evolved_grid=frozen,
        )
        for number, values in zip(numbers, coefficients, strict=True)
    ]

    def pdf(x):
        return np.ones((len(replicas), 1, 14)) * (x * (1 - x))[:, None]

    theory = SimpleNamespace(get_description=theory_description)
    writer = simu_writer(folder, theory, card.parameters, savepseudodata=False)(None)
    writer.write(FittedBatch("fixed PDF", Draws(numbers, None, None), pdf, replicas, 0.0))
    for path in folder.glob("nnfit/replica_*/fit.exportgrid"):
        keys = yaml.load(path.read_text(), yaml.CSafeLoader)
        random = np.random.default_rng(0 if alike else keys["replica"])
        xf = (1 + random.random(14)) * ((1 - X) ** 3 * X**-0.1)[:, None]
        path.write_text(yaml.safe_dump(keys | {"xgrid": X.tolist(), "pdfgrid": xf.tolist()}))
    return folder


def alone(fit, number, parent):
    """A fit with nothing but one replica's PDF at Q0."""
    replica = parent / "fit/nnfit/replica_1"
    replica.mkdir(parents=True)
    shutil.copy(fit / f"nnfit/replica_{number}/fit.exportgrid", replica)
    return parent / "fit"


def grid(fit, number):
    return fit / f"nnfit/replica_{number}/fit.dat"


def values(path):
    return np.concatenate([block.values for block in read_blocks(path)[1]], axis=-1)


def metadata(path):
    return yaml.safe_load(path.read_text().partition("---")[0])


@contextmanager
def files_up_to(size):
    """A longer write fails as it does on a full disk, with an error that names no file."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.fixture(scope="module")
def builtin(tmp_path_factory):
    """αs = 0.118 + 0.006 shift: 0.1153, a diverged replica, 0.121, 0.113 (vetoed) and 0.1234."""
    shift = in_tables("shift", {-1: "builtin-as0.112", 0: "builtin", 1: "builtin-as0.124"})
    coefficients = [[7, -0.45], [np.nan, np.nan], [7, 0.5], [7, -5 / 6], [7, 0.9]]
    parent, parameters = tmp_path_factory.mktemp("builtin"), [{"name": "W"}, shift]
    folder = written_fit(parent, "builtin", parameters, coefficients, vetoed=(2, 4), alike=True)
    assert not any(folder.rglob("*.dat")), "The frozen set's grid has another αs."
    evolve(folder)
    return folder


def test_a_replica_equals_its_evolution_in_the_theory_at_its_value(builtin, tmp_path):
    # Not the first replica, so that hoppet has had other values before.
    reference = alone(builtin, 3, tmp_path)
    evolve_fit(reference, "builtin-as0.121")
    found = values(grid(builtin, 3))
    np.testing.assert_allclose(found, values(grid(reference, 1)), rtol=1e-6, atol=1e-12)
    header, info = metadata(grid(builtin, 3)), metadata(reference / "nnfit/fit.info")
    for key in ("AlphaS_MZ", "AlphaS_Qs", "AlphaS_Vals"):
        assert header[key] == pytest.approx(info[key], rel=1e-10)
    # All replicas start alike, so only αs sets them apart.
    assert abs(values(grid(builtin, 1)) - found).max() > 0.05 * found.max()


def test_the_set_has_the_mean_alphas_of_the_replicas_that_it_holds(builtin):
    before = metadata(builtin / "nnfit/fit.info")
    assert before["AlphaS_MZ"] == pytest.approx(np.mean([0.1153, 0.121, 0.1234]), rel=1e-10)
    assert "3 fitted replicas, of which postfit may have kept only some" in before["SetDesc"]

    run_postfit(builtin, 2)
    pdf = FolderPDF(builtin / "postfit/fit")
    assert [metadata(pdf.member_path(n))["AlphaS_MZ"] for n in (1, 2)] == pytest.approx(
        [0.1153, 0.121]
    )
    assert pdf.alphas_mz == pytest.approx(0.11815, rel=1e-10)
    assert pdf.load().central_member.alphasQ(Z_MASS) == pytest.approx(0.11815, rel=1e-4)
    central, low, high = (member.xfxQ(21, 0.01, 100.0) for member in pdf.load().members)
    assert low < central < high
    assert pdf.info["SetDesc"].count("its own fitted alpha_s") == 1
    assert pdf.info["SetDesc"].endswith("the mean of the set's 2 replicas.")


def test_only_grids_that_state_no_alphas_are_replaced_and_only_whole(builtin, tmp_path, capsys):
    fit = shutil.copytree(builtin, tmp_path / "fit", symlinks=True)
    grid(fit, 1).write_text(STOCK_GRID)
    before = contents(fit)
    with files_up_to(10_000):
        assert main(["evolve", str(fit)]) == 1
    message = capsys.readouterr().err.splitlines()[-1]
    assert message.startswith(f"simufit: Cannot write {grid(fit, 1)}: File too large.")
    assert contents(fit) == before

    untouched = grid(fit, 3).stat().st_mtime_ns
    evolve(fit)
    assert grid(fit, 3).stat().st_mtime_ns == untouched
    for path in ("nnfit/replica_1/fit.dat", "nnfit/fit.info"):
        assert (fit / path).read_bytes() == (builtin / path).read_bytes()

    # Only a vetoed replica may lack a value.
    grid(fit, 1).unlink()
    shutil.copy(fit / "nnfit/replica_2/bsm_fac.csv", fit / "nnfit/replica_1")
    with pytest.raises(InputError, match="replica_1/bsm_fac.csv: each parameter needs one finite"):
        evolve(fit)


@pytest.fixture
def install():
    """Installs an official theory without tables, and with a stand-in operator if asked to."""
    share, made = Path(os.environ["NNPDF_PROFILE_PATH"]).parent, set()

    def theory(number, with_operator=True):
        made.add(number)
        (share / f"theories/theory_{number}").mkdir(exist_ok=True)
        if with_operator:
            (share / "ekos").mkdir(exist_ok=True)
            return write_operator(number, share / f"ekos/eko_{number}.tar")

    yield theory
    for number in made:
        (share / f"theories/theory_{number}").rmdir()
        (share / f"ekos/eko_{number}.tar").unlink(missing_ok=True)


def write_operator(number, path):
    """It mixes flavours and x, and is quadratic in αs, so that three nodes give it exactly."""
    theory = Loader().check_theoryID(number).get_description()
    scales = [(theory["mc"], 4), (3.0, 4), (4.92, 4), (4.92, 5), (100.0, 5)]
    theory_card, operator_card = construct_eko_cards(theory, X)
    operator_card.mugrid = scales
    random = np.random.default_rng(1)
    with EKO.create(path) as builder:
        operator = builder.load_cards(theory_card, operator_card).build()
        for point in operator_card.evolgrid:
            terms = random.random((3, 14, len(X), 14, len(X)))
            shift = 100 * (theory["alphas"] - 0.118)
            operator[point] = Operator(terms[0] + shift * terms[1] + shift**2 * terms[2])
    return path


def test_official_operators_combine_into_that_of_the_theory_between_them(install, tmp_path):
    nodes = {value: OFFICIAL[value] for value in (0.116, 0.118, 0.120)}
    top = in_tables("mt", {170: LIGHT_TOP, 172.5: OFFICIAL[0.118]})
    parameters = [in_tables("alphas", nodes), top]
    fit = written_fit(tmp_path, OFFICIAL[0.118], parameters, [[0.120, 172], [0.117, 171]])
    card = read_fit_card(fit / "filter.yml")
    for number in nodes.values():
        install(number)
    install(LIGHT_TOP, with_operator=False)
    with pytest.raises(MissingResource, match=f"vp-get eko {LIGHT_TOP}"):
        require_evolution(card)
    install(LIGHT_TOP)
    require_evolution(card)
    evolve(fit)

    reference = alone(fit, 2, tmp_path / "reference")
    exportgrid = ExportGrid(**quick_yaml_load(grid(reference, 1).with_suffix(".exportgrid")))
    info = reference / "fit.info"
    evolve_exportgrids_into_lhapdf(
        install(OFFICIAL[0.117]), [exportgrid], [grid(reference, 1)], info
    )
    blocks = zip(read_blocks(grid(fit, 2))[1], read_blocks(grid(reference, 1))[1], strict=True)
    for found, expected in blocks:
        assert list(found.pids) == list(expected.pids)
        assert found.x.tolist() == expected.x.tolist() and found.q.tolist() == expected.q.tolist()
        np.testing.assert_allclose(found.values, expected.values, rtol=1e-7)
    header, stock = metadata(grid(fit, 2)), metadata(info)
    assert header["AlphaS_MZ"] == pytest.approx(0.117) and header["AlphaS_Qs"] == stock["AlphaS_Qs"]
    # The running is not quite a parabola. A step to the next theory changes it by 8e-3 or more.
    assert header["AlphaS_Vals"] == pytest.approx(stock["AlphaS_Vals"], rel=1e-4)
    assert metadata(fit / "nnfit/fit.info")["AlphaS_MZ"] == pytest.approx(0.1185)


def test_one_operator_gives_the_hosts_files_and_leaves_no_others(
    install, tmp_path, monkeypatch, capsys
):
    fit = written_fit(tmp_path, OFFICIAL[0.118], [{"name": "W"}], [[1], [2]])
    for number in (1, 2):
        grid(fit, number).unlink()
    operator, info = install(OFFICIAL[0.118]), fit / "nnfit/fit.info"
    exportgrid = ExportGrid(**quick_yaml_load(grid(fit, 2).with_suffix(".exportgrid")))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    evolve_exportgrids_into_lhapdf(operator, [exportgrid], [tmp_path / "2.dat"], tmp_path / "info")
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    def failure():
        assert main(["evolve", str(fit)]) and not any(scratch.iterdir())
        return capsys.readouterr().err

    with files_up_to(10_000):
        assert f"Cannot unpack {operator} into {scratch}: File too large." in failure()
    info.mkdir()
    assert f"Cannot write {info}: Is a directory." in failure()
    info.rmdir()
    evolve(fit)
    assert not any(scratch.iterdir()) and tempfile.gettempdir() == str(scratch)
    assert grid(fit, 2).read_bytes() == (tmp_path / "2.dat").read_bytes()
    assert info.read_bytes() == (tmp_path / "info").read_bytes()

    info.unlink()
    operator.write_bytes(operator.read_bytes()[:100_000])
    assert f"{operator} is damaged" in failure()


@pytest.mark.parametrize(
    ("other", "message"),
    [(LIGHT_CHARM, "evolve to different scales"), ("builtin", "built-in and official")],
)
def test_evolutions_that_cannot_be_combined_stop_the_run(install, tmp_path, other, message):
    install(OFFICIAL[0.118])
    install(LIGHT_CHARM)
    parameter = in_tables("a", {0: OFFICIAL[0.118], 1: other})
    card = small_card(tmp_path, simu_parameters=[parameter], theory={"theoryid": OFFICIAL[0.118]})
    with pytest.raises(InputError, match=message):
        require_evolution(read_fit_card(card))
