"""Each dataset's predictions and measurements, as files for other programs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from reportengine import collect
from reportengine.checks import check, make_argcheck
from validphys.core import PDF, DataGroupSpec, DataSetSpec, FitSpec

from validphys_simu.actions.annotations import Deferred
from validphys_simu.data.predictions import sm_predictions_of
from validphys_simu.data.specs import kept_points
from validphys_simu.inference.point_data import PointData, point_names
from validphys_simu.inference.priors import Priors
from validphys_simu.results import exchange

_FOLDER = "likelihood_files"


@make_argcheck
def _check_parameters(simu_parameters: tuple | None) -> None:
    check(simu_parameters, "POPxf files need `simu_parameters`.")


@_check_parameters
def dataset_as_points(
    dataset: DataSetSpec,
    pdf: PDF,
    covariance_matrix: Deferred,
    simu_parameters: tuple | None,
    simu_order: int,
    fit: FitSpec | None = None,
) -> PointData:
    """The data after cuts, and their predictions at the central member of `pdf`."""
    parameters = tuple(exchange.as_operators(simu_parameters or ()))
    sm = sm_predictions_of(dataset, pdf, True)[0]
    factor = dataset.kfactor(parameters, simu_order, fit and fit.path)
    return PointData(
        point_names(dataset.name, kept_points(dataset)),
        dataset.load_commondata().central_values.to_numpy(),
        np.asarray(covariance_matrix),
        sm,
        replace(factor, terms=factor.terms * sm),
        Priors(parameters),
        np.zeros((0, len(sm))),
    )


datasets_as_points = collect("dataset_as_points", ("data",))


def simu_fac_to_popxf(data: DataGroupSpec, datasets_as_points: list, output_path: Path) -> list:
    """Write `<dataset>.json` and `<dataset>_measurement.json` in the folder `likelihood_files`."""
    files = {}
    for dataset, own in zip(data.datasets, datasets_as_points, strict=True):
        name = dataset.name
        files[f"{name}.json"] = exchange.predictions_file(own, own.priors.parameters, own.shift)
        files[f"{name}_measurement.json"] = exchange.measurements_file(own, name)
    return [exchange.write_json(own, output_path / _FOLDER / name) for name, own in files.items()]
