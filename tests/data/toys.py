"""Small PDF sets, tables and measurements, written in the formats that users have."""

import itertools

import numpy as np
import yaml
from pineappl import boc, convolutions, fk_table, grid, interpolation, pids, subgrid

Q0 = 1.65
XGRID = np.array([1e-3, 0.02, 0.1, 0.5])
PIDS = [-3, -2, -1, 21, 1, 2, 3]
GLUON = 2  # among the 14 FK flavours


def xf(member, pid, x, q):
    """Linear in ln x and in ln Q, so that any interpolation of it is exact."""
    weight = (1 + 0.1 * member) * (1 + PIDS.index(pid)) / 100
    return weight * (20 + np.log(x)) * (1 + 0.2 * np.log(q))


def write_pdf(folder, members=3, scale=1.0, **info):
    """A set with the least metadata that the host needs: no SetIndex, no ranges."""
    folder.mkdir(parents=True)
    xs, qs = np.geomspace(1e-9, 1, 8).tolist(), np.geomspace(Q0, 1e4, 6).tolist()
    header = {
        "NumMembers": members,
        "Flavors": PIDS,
        "ErrorType": "replicas",
        "AlphaS_Type": "ipol",
        "AlphaS_OrderQCD": 2,
        "AlphaS_Qs": qs,
        "AlphaS_Vals": [0.3 - 0.02 * float(np.log(q)) for q in qs],
    }
    (folder / f"{folder.name}.info").write_text(yaml.safe_dump(header | info))
    for member in range(members):
        values = [[scale * xf(member, pid, x, q) for pid in PIDS] for x in xs for q in qs]
        body = _lines([xs, qs, PIDS, *values])
        text = f"PdfType: replica\nFormat: lhagrid1\n---\n{body}---\n"
        (folder / f"{folder.name}_{member:04d}.dat").write_text(text)
    return folder


def write_measurement(folder, name, process, kinematics, central, experiment):
    """Legacy files with a 3% statistical error, an additive 0.5 and a shared luminosity of 5%."""
    (folder / "systypes").mkdir(parents=True, exist_ok=True)
    rows = [
        [index + 1, process, *point, value, 0.03 * value, 0.5, 50 / value, 0.05 * value, 5.0]
        for index, (point, value) in enumerate(zip(kinematics, central, strict=True))
    ]
    (folder / f"DATA_{name}.dat").write_text(_lines([[name, 2, len(rows)], *rows]))
    (folder / f"systypes/SYSTYPE_{name}_DEFAULT.dat").write_text("2\n1 ADD CORR\n2 MULT LUMI\n")
    plotting = {"x": "k2", "experiment": experiment, "kinematics_override": "dis_sqrt_scale"}
    (folder / f"PLOTTING_{name}.yaml").write_text(yaml.safe_dump(plotting))


def covariance(measured, scaled_by):
    """That of `write_measurement`, with the luminosity error taken on `scaled_by`."""
    return np.diag((0.03 * measured) ** 2) + 0.5**2 + 0.05**2 * np.outer(scaled_by, scaled_by)


def write_legacy_table(path, values):
    """`values` is (point, x, 14) or (point, x, x, 14, 14). Rows are out of order, zeros omitted."""
    hadronic = values.ndim == 5
    flavour_axes = 1 + hadronic
    used = values.reshape(-1, *values.shape[-flavour_axes:]).any(axis=0)
    rows = [
        [*index, *values[index].ravel()]
        for index in np.ndindex(values.shape[:-flavour_axes])
        if values[index].any()
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "{GridDesc___\ntoy\n_VersionInfo___\n*APFEL: none\n_GridInfo___\n"
        f"*HADRONIC: {int(hadronic)}\n*NDATA: {len(values)}\n*NX: {len(XGRID)}\n*SETNAME: toy\n"
        f"{{FlavourMap___\n{_lines(np.atleast_2d(used).astype(int))}_TheoryInfo___\n*Q0: {Q0}\n"
        f"{{xGrid___\n{_lines(XGRID[:, None])}{{FastKernel___\n{_lines(rows[::-1])}"
    )


def write_pineappl_table(path, n_points, n_hadrons, seed=0):
    """Random weights, in channels that are not in the host's order."""
    channels = list(itertools.product([21, 103, 100], repeat=n_hadrons))[:5]
    proton = convolutions.Conv(convolutions.ConvType(polarized=False, time_like=False), 2212)
    none = boc.ScaleFuncForm.NoScale(0)
    table = grid.Grid(
        pid_basis=pids.PidBasis.Evol,
        channels=[boc.Channel([(list(channel), 1.0)]) for channel in channels],
        orders=[boc.Order(0, 0, 0, 0, 0)],
        bins=boc.BinsWithFillLimits.from_fill_limits(np.arange(n_points + 1.0).tolist()),
        convolutions=[proton] * n_hadrons,
        interpolations=[interpolation.Interp(1e-9, 1.0)] * (1 + n_hadrons),
        kinematics=[boc.Kinematics.Scale(0), *map(boc.Kinematics.X, range(n_hadrons))],
        scale_funcs=boc.Scales(ren=none, fac=boc.ScaleFuncForm.Scale(0), frg=none),
    )
    rng = np.random.default_rng(seed)
    for point, channel in np.ndindex(n_points, len(channels)):
        weights = rng.random((1, *[len(XGRID)] * n_hadrons))
        nodes = [[Q0**2], *[XGRID.tolist()] * n_hadrons]
        table.set_subgrid(0, point, channel, subgrid.ImportSubgridV1(weights, nodes).into())
    path.parent.mkdir(parents=True, exist_ok=True)
    fk_table.FkTable(table).write_lz4(str(path))


def write_cfactor(path, values):
    path.parent.mkdir(exist_ok=True)
    path.write_text("****\ntoy\n****\n" + _lines([value, 0.0] for value in values))


def _lines(rows):
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)
