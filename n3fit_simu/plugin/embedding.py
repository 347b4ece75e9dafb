"""What nnpdf's set-up and fit programs share here: our keys, and running inside this process."""

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from n3fit.scripts import vp_setupfit
from reportengine.configparser import ConfigMetaClass, explicit_node
from reportengine.resourcebuilder import ResourceBuilder
from validphys.app import App
from validphys.core import PDF
from validphys.lhapdf_compatibility import USING_LHAPDF

from validphys_simu.data.covariance import in_blocks
from validphys_simu.data.parameter_config import SimuConfigMixin
from validphys_simu.inference.blinding import blinded_covmat
from validphys_simu.io import layout
from validphys_simu.io.errors import InputError
from validphys_simu.io.layout import weight_files
from validphys_simu.runcard import FitCard, as_yaml_text


class FitKeys(SimuConfigMixin, metaclass=ConfigMetaClass):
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
        """The covariance that n3fit would fit with."""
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


class Embedded:
    """Runs a program of nnpdf inside this process, and leaves logging and errors to the caller."""

    environment: Any
    errors: tuple[type[Exception], ...] = (vp_setupfit.SetupFitError,)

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
        except self.errors as error:
            raise InputError(f"{card}: {error}") from error
        except SystemExit as error:
            raise InputError(f"{card} cannot run, for the reason above.") from error

    def get_commandline_arguments(self, cmdline: object = None) -> dict:
        return super().get_commandline_arguments(self._arguments)  # type: ignore[misc]

    excepthook = staticmethod(sys.__excepthook__)

    def init_logging(self, args: dict) -> None:
        pass
