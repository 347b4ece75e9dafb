"""The host's set-up and fit programs, with the plugin's keys, loader and providers."""

import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from n3fit.scripts import n3fit_exec, vp_setupfit
from reportengine.configparser import ConfigMetaClass, explicit_node
from reportengine.namespaces import NSList, resolve
from reportengine.resourcebuilder import ResourceBuilder
from validphys.app import App
from validphys.core import PDF, FitSpec, TheoryIDSpec
from validphys.lhapdf_compatibility import USING_LHAPDF
from validphys.utils import yaml_safe

from n3fit_simu.folders import weight_files
from n3fit_simu.theories import Theories
from validphys_simu import data
from validphys_simu.config import SimuConfigMixin
from validphys_simu.errors import InputError
from validphys_simu.inference.blinding import blinded_covmat
from validphys_simu.loader import SimuEnvironmentMixin
from validphys_simu.runcard import read_fit_card


class _FitKeys(SimuConfigMixin, metaclass=ConfigMetaClass):
    """What set-up and fit share."""

    loader: Any

    @classmethod
    def from_yaml(cls, stream: IO, *args: Any, **kwargs: Any) -> Any:
        translated = io.StringIO()
        yaml_safe.dump(read_fit_card(stream.name), translated)
        return super().from_yaml(translated.getvalue(), *args, **kwargs)  # type: ignore[misc]

    def parse_analytic_initialisation_pdf(self, name: str | None) -> PDF | None:
        return self.loader.check_pdf(name) if name else None

    def parse_frozen_pdf(self, name: str | None) -> PDF | None:
        return self.loader.check_pdf(name) if name else None

    def produce_dataset_inputs_unblinded_covmat(
        self, use_thcovmat_in_fitting: bool = False, load_thcovmat_from_file: bool = False
    ) -> Any:
        """The covariance that the host would fit with."""
        choose = super().produce_dataset_inputs_fitting_covmat  # type: ignore[misc]
        return choose(use_thcovmat_in_fitting, load_thcovmat_from_file)

    @explicit_node
    def produce_dataset_inputs_fitting_covmat(self) -> Any:
        return blinded_covmat

    def produce_load_weights_dict(self, load_weights_from_fit: str | None = None) -> dict | None:
        """Each replica's file, under the name that n3fit or SIMUnet gave it."""
        if load_weights_from_fit is None:
            return None
        return weight_files(self.loader.check_fit(load_weights_from_fit).path)


class SetupConfig(_FitKeys, vp_setupfit.SetupFitConfig):
    pass


class FitConfig(_FitKeys, n3fit_exec.N3FitConfig):
    @classmethod
    def from_yaml(cls, stream: IO, *args: Any, **kwargs: Any) -> Any:
        config = super().from_yaml(stream, *args, **kwargs)
        # Our writer saves the pseudodata, and the host's list grows with each card that it reads.
        is_closure = config.input_params.get("closuretest") is not None
        namespace = n3fit_exec.CLOSURE_NAMESPACE if is_closure else n3fit_exec.FIT_NAMESPACE
        config.input_params["actions_"] = [namespace + config.environment.action]
        config.lockfile["actions_"] = config.input_params["actions_"]
        return config

    def produce_fit(self) -> FitSpec:
        return self.loader.check_fit(self.environment.output_path)

    def produce_simu_theories(
        self, theoryid: TheoryIDSpec, simu_parameters: tuple | None, data_input: list
    ) -> Theories:
        return Theories(self.loader, theoryid, simu_parameters or (), data_input)


class SetupEnvironment(SimuEnvironmentMixin, vp_setupfit.SetupFitEnvironment):
    pass


class FitEnvironment(SimuEnvironmentMixin, n3fit_exec.N3FitEnvironment):
    pass


class _Embedded:
    """Runs a host program inside this process, and leaves logging and errors to the caller."""

    environment: Any

    def execute(
        self, card: Path, folder: Path, arguments: Sequence[str] = (), **state: Any
    ) -> ResourceBuilder:
        # Without C++ LHAPDF, an attempt to quieten it prints a warning.
        quiet = "--no-cout" if USING_LHAPDF else "--cout"
        self._arguments = [
            os.fspath(card.absolute()),
            *arguments,
            "-o",
            os.fspath(folder.absolute()),
            quiet,
        ]
        self.init()  # type: ignore[attr-defined]
        vars(self.environment).update(state, config_yml=card.absolute())
        try:
            # The programs' own `run` would report each error of ours as a bug in them.
            return super(App, self).run()  # type: ignore[misc]
        except (n3fit_exec.N3FitError, vp_setupfit.SetupFitError) as error:
            raise InputError(f"{card}: {error}") from error
        except SystemExit as error:
            raise InputError(f"{card} cannot run, for the reason above.") from error

    def get_commandline_arguments(self, cmdline: object = None) -> dict:
        return super().get_commandline_arguments(self._arguments)  # type: ignore[misc]

    excepthook = staticmethod(sys.__excepthook__)

    def init_logging(self, args: dict) -> None:
        pass


class SetupApp(_Embedded, vp_setupfit.SetupFitApp):
    config_class = SetupConfig
    environment_class = SetupEnvironment
    default_providers: list[str]

    def __init__(self) -> None:
        super().__init__()
        self.default_providers = [
            *self.default_providers,
            *data.PROVIDERS,
            "n3fit_simu.setup_providers",
        ]


class FitApp(_Embedded, n3fit_exec.N3FitApp):
    config_class = FitConfig
    environment_class = FitEnvironment

    def __init__(self, *engine_providers: str):
        ours = [*data.PROVIDERS, *engine_providers]
        super().__init__("simufit", [*n3fit_exec.N3FIT_PROVIDERS, *ours])

    def provide(
        self,
        action: str,
        card: Path,
        folder: Path,
        replicas: Sequence[int],
        hyperopt: int | None = None,
    ) -> Any:
        """The result of one provider, in the namespace of the fit."""
        builder = self.execute(
            card,
            folder,
            [str(replicas[0])],
            action=action,
            replicas=NSList(replicas, nskey="replica"),
            hyperopt=hyperopt,
            parallel_hyperopt=False,
            skip_md5_check=False,
        )
        node = next(node.value for node in builder.graph if node.value.resultname == action)
        return resolve(builder.rootns, node.nsspec)[action]
