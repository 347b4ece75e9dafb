"""Small fit folders as n3fit and postfit leave them, with PDFs given by a formula."""

import json

import numpy as np
import pandas as pd
import yaml

PARTONS = [-5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5]
X_NODES = np.concatenate([np.geomspace(1e-8, 0.1, 36)[:-1], np.linspace(0.1, 1, 25)])
Q_NODES = np.geomspace(1.65, 2e4, 6)


def toy_xf(shape, parton, x, q):
    """x·f of the member with the two `shape` numbers: a gluon's size and an antiquark's tail."""
    size, tail = shape
    softening = np.log(np.log(q / 0.2) / np.log(1.65 / 0.2))
    sea = 0.12 * x ** (-0.12 - 0.1 * softening) * (1 - x) ** (7 + softening)
    valence = x**0.7 * (1 - x) ** (3.3 + softening)
    if parton == 21:
        return 14 * sea * (1 + 0.03 * size)
    if parton in (1, 2):
        return sea + 1.8 * parton * valence * (1 + 0.01 * size * x)
    return sea * (1 + 0.2 * tail * x) / (1 if abs(parton) < 3 else abs(parton) - 1)


def write_set(folder, shapes):
    """An LHAPDF set whose member 0 is the mean of the replicas with these `shapes`."""
    folder.mkdir(parents=True)
    info = {
        "NumMembers": len(shapes) + 1,
        "Flavors": PARTONS,
        "ErrorType": "replicas",
        "QMin": 1.65,
        "AlphaS_Type": "ipol",
        "AlphaS_OrderQCD": 2,
        "AlphaS_Qs": Q_NODES.tolist(),
        "AlphaS_Vals": (0.3 - 0.02 * np.log(Q_NODES)).tolist(),
    }
    (folder / f"{folder.name}.info").write_text(yaml.safe_dump(info))
    x, q = (axis.ravel() for axis in np.meshgrid(X_NODES, Q_NODES, indexing="ij"))
    for member, shape in enumerate([np.mean(shapes, axis=0), *shapes]):
        with (folder / f"{folder.name}_{member:04d}.dat").open("w") as stream:
            stream.write("PdfType: replica\nFormat: lhagrid1\n---\n")
            for row in (X_NODES, Q_NODES, PARTONS):
                stream.write(" ".join(map(str, row)) + "\n")
            np.savetxt(stream, np.transpose([toy_xf(shape, p, x, q) for p in PARTONS]), "%.10e")
            stream.write("---\n")
    return folder


def write_fit(folder, coefficients, card=None, shapes=None, cuts=None):
    """A fit whose PDF member k has `shapes[k − 1]` and row k − 1 of `coefficients`.

    Postfit has reversed the order of the replicas and vetoed the first, whose values are absurd.
    """
    frame = pd.DataFrame(coefficients)
    n_replicas = len(frame) if shapes is None else len(shapes)
    parameters = {"simu_parameters": [{"name": name} for name in frame]} if frame.size else {}
    (folder / "postfit").mkdir(parents=True)
    (folder / "filter.yml").write_text(yaml.safe_dump(parameters | (card or {})))
    for fitted in range(1, n_replicas + 2):
        member = n_replicas + 2 - fitted
        replica = folder / f"nnfit/replica_{fitted}"
        _write_replica(replica, folder.name, member)
        if frame.size:
            values = frame.iloc[member - 1] if fitted > 1 else [1e9] * frame.shape[1]
            pd.DataFrame([list(values)], columns=frame.columns).to_csv(replica / "bsm_fac.csv")
        if fitted > 1:
            (folder / f"postfit/replica_{member}").symlink_to(f"../nnfit/replica_{fitted}")
    if shapes is not None:
        write_set(folder / "postfit" / folder.name, shapes)
    for dataset, points in (cuts or {}).items():
        (folder / "filter" / dataset).mkdir(parents=True)
        np.savetxt(folder / "filter" / dataset / f"FKMASK_{dataset}.dat", points, "%d")
    return folder


def _write_replica(folder, name, member):
    folder.mkdir(parents=True)
    summary = {
        "best_epoch": 200 + member,
        "erf_tr": 2 + 0.01 * member,
        "erf_vl": 2.3 - 0.01 * (member % 7),
        "chi2": 1 + member / 100,
        "pos_state": "POS_PASS",
        "arc_lengths": [1.0] * 5,
        "integrability": [0.0] * 5,
        "version": {"nnpdf": "4.1.5"},
    }
    log = {
        str(epoch): {"training_loss": 2 * 9e4 / epoch, "validation_loss": [3e4 / epoch] * 2}
        for epoch in (100, 200, 300)
    }
    (folder / f"{name}.json").write_text(json.dumps(summary))
    (folder / f"{name}.exportgrid").touch()
    (folder / "chi2exps.log").write_text(json.dumps(log))
