"""The theories that a fit needs: the runcard's own, and those of parameters inside the tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from validphys.convolution import OP
from validphys.core import PDF, DataSetSpec, TheoryIDSpec

from validphys_simu.data.loader import SimuLoader
from validphys_simu.data.predictions import operand_predictions
from validphys_simu.inference.interpolation import (
    TableParameter,
    interpolated,
    parameters_in_tables,
)
from validphys_simu.io.errors import InputError
from validphys_simu.parameters import Parameter


@dataclass(frozen=True, eq=False)
class FrozenPredictions:
    """The SM predictions of given PDFs, as a function of the parameters inside the tables."""

    operations: list[str]
    operands: list[list[np.ndarray]]  # (theory, member, point), for each table of each dataset
    table_parameters: tuple[TableParameter, ...]

    def __call__(self, coefficients: np.ndarray) -> np.ndarray:
        """(member, parameter) → (member, point). As in training, ratios follow interpolation."""

        def observable(operation: str, operands: list[np.ndarray]) -> np.ndarray:
            def in_theory(place: int) -> list[np.ndarray]:
                return [operand[place].T for operand in operands]

            return OP[operation](*interpolated(self.table_parameters, coefficients, in_theory)).T

        return np.hstack(list(map(observable, self.operations, self.operands, strict=True)))

    def of_members(self, members: Sequence[int]) -> FrozenPredictions:
        return replace(self, operands=[[o[:, members] for o in own] for own in self.operands])


class Theories:
    def __init__(self, loader: SimuLoader, own: TheoryIDSpec, parameters: Sequence[Parameter]):
        self._loader = loader
        self.specs = [own]
        self.table_parameters = parameters_in_tables(parameters, self._place)

    def _place(self, theoryid: int | str) -> int:
        spec = self._loader.check_theoryID(theoryid)
        if spec.get_description()["Q0"] != self.specs[0].get_description()["Q0"]:
            raise InputError(
                f"{spec} in 'simu_parameters' starts at another Q0 than {self.specs[0]}. "
                "List theories that share the runcard's Q0."
            )
        if spec not in self.specs:
            self.specs.append(spec)
        return self.specs.index(spec)

    def datasets(self, datasets: Sequence[DataSetSpec], theory: int) -> list[DataSetSpec]:
        """The same points, with the tables of `specs[theory]`."""

        def moved(dataset: DataSetSpec) -> DataSetSpec:
            options = {key: own for key in ("cfac", "variant") if (own := dataset.entry.get(key))}
            return self._loader.check_dataset(
                dataset.name, theoryid=self.specs[theory], cuts=dataset.cuts, **options
            )

        return [moved(dataset) if theory and dataset.fkspecs else dataset for dataset in datasets]

    def predictions(
        self, datasets: Sequence[DataSetSpec], pdf: PDF, central_only: bool = False
    ) -> FrozenPredictions:
        by_theory = [
            [operand_predictions(d, pdf, central_only) for d in self.datasets(datasets, theory)]
            for theory in range(len(self.specs))
        ]
        operands = [
            [np.array(operand) for operand in zip(*dataset, strict=True)]
            for dataset in zip(*by_theory, strict=True)
        ]
        return FrozenPredictions([d.op for d in datasets], operands, self.table_parameters)
