"""Runcard rules for data, which precede the host's."""

from typing import Any

from reportengine.configparser import ConfigMetaClass, explicit_node
from validphys.core import CutsPolicy, DataSetInput, FitSpec, TheoryIDSpec
from validphys.filters import filter_inconsistent_closure_data_by_experiment
from validphys.plotoptions.core import get_info

from validphys_simu.data.adjusted import AdjustedCommonData
from validphys_simu.data.commondata import CachedCommonData
from validphys_simu.data.covariance import in_blocks
from validphys_simu.data.cuts import ValidityCuts
from validphys_simu.data.filtering import filter_closure_data, filter_measured_data
from validphys_simu.data.loader import FolderFit, SimuLoader
from validphys_simu.data.replay import sampling_settings
from validphys_simu.data.specs import SimuDataSet
from validphys_simu.data.theory_specs import BuiltinTheory
from validphys_simu.io.errors import InputError, log_once
from validphys_simu.kfactors import DatasetFactors
from validphys_simu.runcard.schema import BLOCK_KEYS


class DataConfigMixin(metaclass=ConfigMetaClass):
    """Precedes a host Config class, whose environment has our loader."""

    loader: SimuLoader

    def produce_commondata(
        self,
        *,
        dataset_input: DataSetInput,
        use_fitcommondata: bool = False,
        fit: FitSpec | None = None,
        theoryid: TheoryIDSpec | None = None,
        use_th_covmat: bool | None = None,
        simu_injection: tuple | None = None,
        simu_order: int = 1,
    ) -> CachedCommonData:
        """The measurement, with `simu_injection` and `use_th_covmat` applied.

        Where a report names a `fit` and omits these keys, they are the fit's.
        """
        commondata = self.loader.check_commondata(
            dataset_input.name,
            use_fitcommondata=use_fitcommondata,
            fit=fit,
            variant=dataset_input.variant,
        )
        if isinstance(theoryid, BuiltinTheory):
            theoryid.provide(commondata)
        if isinstance(fit, FolderFit):
            use_th_covmat = fit.card.use_th_covmat if use_th_covmat is None else use_th_covmat
            if simu_injection is None and fit.card.simu_injection:
                simu_injection, simu_order = fit.card.injected, fit.card.simu_order
        # A fit's own files already hold its injection.
        block = None if use_fitcommondata else getattr(dataset_input, "contamination", None)
        if theoryid is None or not (use_th_covmat or (simu_injection and block)):
            return commondata

        factors = _factors(commondata, theoryid, fit).following(dataset_input)
        factor = factors.injection(block, simu_injection, simu_order)
        theory_cov = factors.theory_cov() if use_th_covmat else None
        return AdjustedCommonData(commondata, factor, theory_cov)

    def produce_cuts(
        self,
        *,
        commondata: CachedCommonData,
        use_cuts: CutsPolicy,
        dataset_input: DataSetInput,
        theoryid: TheoryIDSpec | None = None,
        simu_max_scale: float | None = None,
    ) -> Any:
        """nnpdf's cuts, and `simu_max_scale` for a dataset that has K-factors."""
        host: Any = super()
        cuts = host.produce_cuts(commondata=commondata, use_cuts=use_cuts)
        has_factors = any(vars(dataset_input).get(key) for key in BLOCK_KEYS)
        if not (simu_max_scale and has_factors) or use_cuts is CutsPolicy.FROMFIT:
            return cuts
        factors = DatasetFactors.uncut(commondata, theoryid and theoryid.path)
        return ValidityCuts(factors.following(dataset_input), cuts, simu_max_scale)

    def produce_dataset(
        self,
        *,
        dataset_input: DataSetInput,
        theoryid: TheoryIDSpec,
        cuts: Any,
        use_fitcommondata: bool = False,
        fit: FitSpec | None = None,
        check_plotting: bool = False,
        commondata: CachedCommonData | None = None,
    ) -> SimuDataSet:
        """A measurement with its cuts, and its FK tables or fixed predictions."""
        if commondata is None:  # The host calls this rule directly for `t0dataset`.
            commondata = self.produce_commondata(
                dataset_input=dataset_input, use_fitcommondata=use_fitcommondata, fit=fit
            )
        tables: tuple
        operation: str | None
        if getattr(dataset_input, "use_fixed_predictions", False):
            if dataset_input.cfac:
                log_once(f"{dataset_input}: `cfac` has no effect on fixed predictions.")
            sm_fixed = tuple(_factors(commondata, theoryid, fit).sm_fixed().tolist())
            tables, operation = (), "NULL"
        else:
            sm_fixed = None
            pineappl = getattr(dataset_input, "new_commondata", False)
            source = self.loader.table_source(theoryid, commondata, dataset_input.cfac, pineappl)
            tables, operation = source.tables()
        dataset = SimuDataSet(
            name=dataset_input.name,
            commondata=commondata,
            fkspecs=tables,
            thspec=theoryid,
            cuts=cuts,
            frac=dataset_input.frac,
            op=operation,
            weight=dataset_input.weight,
            entry=vars(dataset_input),
            sm_fixed=sm_fixed,
        )
        if check_plotting:
            get_info(dataset, normalize=True)
        return dataset

    def produce_dataset_inputs_covmat_t0_considered(self, use_t0: bool = False) -> Any:
        """nnpdf's covariance of all data."""
        host: Any = super()
        return in_blocks(host.produce_dataset_inputs_covmat_t0_considered(use_t0))

    def produce_dataset_inputs_sampling_covmat(
        self,
        sep_mult: Any = False,
        use_thcovmat_in_sampling: Any = False,
        use_t0_sampling: Any = True,
    ) -> Any:
        """nnpdf's covariance of the pseudodata."""
        host: Any = super()
        choices = (sep_mult, use_thcovmat_in_sampling, use_t0_sampling)
        return in_blocks(host.produce_dataset_inputs_sampling_covmat(*choices))

    def produce_fitenvironment(self, fit: FolderFit, fitinputcontext: dict) -> dict[str, Any]:
        """The namespace in which the fit's pseudodata and splits come out as they were."""
        host: Any = super()
        card = fit.card
        keys = host.produce_fitenvironment(fit, fitinputcontext)
        keys |= sampling_settings(fit, host.produce_fitting_covmat_name(fit))
        # The split of the eigenmodes asks for the t0 covariance even if the sampling does not.
        keys |= {"use_t0": True, "t0pdfset": host.parse_t0pdfset(card.t0pdfset)}
        if t0theoryid := card.t0theoryid:
            keys["t0theoryid"] = self.loader.check_theoryID(t0theoryid)
        return keys

    @explicit_node
    def produce_filter_data(
        self,
        data_input: list,
        fakedata: bool = False,
        inconsistent_fakedata: bool = False,
        contamination_parameters: tuple | None = None,
    ) -> Any:
        """The action that writes the `filter` folder, with measured or with closure data."""
        if not fakedata:
            return filter_measured_data
        if not inconsistent_fakedata:
            return filter_closure_data
        fixed = any(getattr(entry, "use_fixed_predictions", False) for entry in data_input)
        if contamination_parameters or fixed:
            raise InputError(
                "`inconsistent_fakedata` works without `contamination_parameters` and "
                "`use_fixed_predictions` only."
            )
        return filter_inconsistent_closure_data_by_experiment


def _factors(
    commondata: CachedCommonData, theory: TheoryIDSpec, fit: FitSpec | None
) -> DatasetFactors:
    factors = DatasetFactors.uncut(commondata, theory.path)
    return factors.as_fitted(fit.path if fit else None, theory.id)
