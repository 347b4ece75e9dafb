"""The theories that a fit needs: the runcard's own, and those of parameters inside the tables."""

from collections.abc import Sequence

import numpy as np
from validphys.core import PDF, DataSetInput, DataSetSpec, TheoryIDSpec

from validphys_simu.errors import InputError
from validphys_simu.inference.interpolation import TableParameter, theory_shares
from validphys_simu.loader import SimuLoader
from validphys_simu.parameters import Parameter
from validphys_simu.predictions import sm_predictions_of


class Theories:
    def __init__(
        self,
        loader: SimuLoader,
        own: TheoryIDSpec,
        parameters: Sequence[Parameter],
        inputs: Sequence[DataSetInput],
    ):
        self._loader = loader
        self._inputs = {entry.name: entry for entry in inputs}
        self.specs = [own]
        self.table_parameters = tuple(
            TableParameter(
                index,
                tuple(node.value for node in parameter.theories),
                tuple(self._place(node.theoryid) for node in parameter.theories),
            )
            for index, parameter in enumerate(parameters)
            if parameter.theories
        )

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
            entry = self._inputs.get(dataset.name)
            options = {"cfac": entry.cfac, "variant": entry.variant} if entry else {}
            return self._loader.check_dataset(
                dataset.name, theoryid=self.specs[theory], cuts=dataset.cuts, **options
            )

        return [moved(dataset) if theory and dataset.fkspecs else dataset for dataset in datasets]

    def predictions(
        self, datasets: Sequence[DataSetSpec], pdf: PDF, central_only: bool = False
    ) -> np.ndarray:
        """SM predictions, (theory, member, point)."""
        return np.array(
            [
                np.hstack(
                    [sm_predictions_of(d, pdf, central_only) for d in self.datasets(datasets, k)]
                )
                for k in range(len(self.specs))
            ]
        )

    def interpolate(self, predictions: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """(theory, replica, point) → (replica, point). Good for starts and scales: unlike the
        fit, it interpolates a ratio and not its two tables."""
        shares = theory_shares(self.table_parameters, coefficients)
        return sum(np.reshape(share, (-1, 1)) * predictions[k] for k, share in shares.items())
