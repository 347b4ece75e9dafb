"""The host's set-up and fit programs, with the plugin's keys, loader and providers."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

from n3fit.scripts import n3fit_exec, vp_setupfit
from reportengine.configparser import ConfigMetaClass, explicit_node
from reportengine.namespaces import NSList, resolve
from reportengine.resourcebuilder import ResourceBuilder
from validphys.app import App
from validphys.core import PDF, FitSpec, TheoryIDSpec
from validphys.lhapdf_compatibility import USING_LHAPDF

from validphys_simu import data
from validphys_simu.data.covariance import in_blocks
from validphys_simu.data.fit_theories import Theories
from validphys_simu.data.loader import SimuEnvironmentMixin
from validphys_simu.data.parameter_config import SimuConfigMixin
from validphys_simu.inference.blinding import blinded_covmat
from validphys_simu.io import layout
from validphys_simu.io.errors import InputError
from validphys_simu.io.layout import weight_files
from validphys_simu.runcard import FitCard, as_yaml_text


class _FitKeys(SimuConfigMixin, metaclass=ConfigMetaClass):
    """What set-up and fit share."""

    loader: Any
    environment: Any

    @classmethod
    def from_yaml(cls, stream: IO, *args: Any, **kwargs: Any) -> Any:
        translated = as_yaml_text(kwargs["environment"].card.translated)
        return super().from_yaml(translated, *args, **kwargs)  # type: ignore[misc]

    def produce_simu_card(self) -> FitCard:
        return self.environment.card

    def parse_analytic_initialisation_pdf(self, name: str | None) -> PDF | None:
        return self.loader.check_pdf(name) if name else None

    def parse_frozen_pdf(self, name: str | None) -> PDF | None:
        return self.loader.check_pdf(name) if name else None

    def produce_dataset_inputs_unblinded_covmat(
        self, use_thcovmat_in_fitting: bool = False, load_thcovmat_from_file: bool = False
    ) -> Any:
        """The covariance that the host would fit with."""
        choose = super().produce_dataset_inputs_fitting_covmat  # type: ignore[misc]
        return in_blocks(choose(use_thcovmat_in_fitting, load_thcovmat_from_file))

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
        self, theoryid: TheoryIDSpec, simu_parameters: tuple | None
    ) -> Theories:
        return Theories(self.loader, theoryid, simu_parameters or ())


class SetupEnvironment(SimuEnvironmentMixin, vp_setupfit.SetupFitEnvironment):
    pass


class FitEnvironment(SimuEnvironmentMixin, n3fit_exec.N3FitEnvironment):
    scratch: Path | None = None

    def init_output(self) -> None:
        """With `scratch`, leave the fit's folder alone: our writer makes each replica's whole."""
        if self.scratch is None:
            return super().init_output()
        self.replica_path = self.output_path / layout.FITTED
        self.table_folder = self.input_folder = self.scratch


class _Embedded:
    """Runs a host program inside this process, and leaves logging and errors to the caller."""

    environment: Any

    def execute(
        self, card: FitCard, folder: Path, arguments: Sequence[str] = (), **state: Any
    ) -> ResourceBuilder:
        # Without C++ LHAPDF, an attempt to quieten it prints a warning.
        quiet = "--no-cout" if USING_LHAPDF else "--cout"
        stored = folder.absolute() / layout.CARD
        self._arguments = [
            os.fspath(stored),
            *arguments,
            "-o",
            os.fspath(folder.absolute()),
            quiet,
        ]
        # reportengine turns on faulthandler, which needs a stream with a file descriptor.
        with contextlib.redirect_stderr(sys.__stderr__):
            self.init()  # type: ignore[attr-defined]
        vars(self.environment).update(state, config_yml=stored, card=card)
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

    def __init__(self, has_photon: bool):
        super().__init__()
        # The photon's providers are slow to import.
        own = [name for name in self.default_providers if has_photon or ".photon." not in name]
        self.default_providers = [
            *own,
            *data.PROVIDERS,
            "n3fit_simu.plugin.setup_providers",
        ]


class FitApp(_Embedded, n3fit_exec.N3FitApp):
    config_class = FitConfig
    environment_class = FitEnvironment

    def __init__(self, *modules: str):
        super().__init__("simufit", [*n3fit_exec.N3FIT_PROVIDERS, *data.PROVIDERS, *modules])

    def perform(
        self, action: str, card: FitCard, folder: Path, replicas: Sequence[int], **state: Any
    ) -> Any:
        """Run one action in the namespace of the fit, and return its result."""
        state = {"hyperopt": None, "parallel_hyperopt": False, "skip_md5_check": False} | state
        state |= {"action": action, "replicas": NSList(replicas, nskey="replica")}
        builder = self.execute(card, folder, [str(replicas[0])], **state)
        node = next(node.value for node in builder.graph if node.value.resultname == action)
        return resolve(builder.rootns, node.nsspec)[action]


def provided[Result](
    provider: Callable[..., Result], card: FitCard, folder: Path, replicas: Sequence[int] = (1,)
) -> Result:
    """Call a provider with what nnpdf resolves for its arguments, in a fit that is set up."""
    app = FitApp("n3fit_simu.plugin.fit_providers", provider.__module__)
    with tempfile.TemporaryDirectory() as scratch:
        return app.perform(provider.__name__, card, folder, replicas, scratch=Path(scratch))
