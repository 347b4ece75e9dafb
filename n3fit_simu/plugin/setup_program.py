"""vp-setupfit, with the plugin's keys, loader and providers."""

from n3fit.scripts import vp_setupfit

from n3fit_simu.plugin.embedding import Embedded, FitKeys
from validphys_simu import data
from validphys_simu.data.loader import SimuEnvironmentMixin


class SetupConfig(FitKeys, vp_setupfit.SetupFitConfig):
    pass


class SetupEnvironment(SimuEnvironmentMixin, vp_setupfit.SetupFitEnvironment):
    pass


class SetupApp(Embedded, vp_setupfit.SetupFitApp):
    config_class = SetupConfig
    environment_class = SetupEnvironment
    default_providers: list[str]

    def __init__(self, has_photon: bool):
        super().__init__()
        # These are slow to import. `simufit check` stands in for n3fit's checks until the fit.
        unused = {"n3fit.n3fit_checks_provider", None if has_photon else "validphys.photon.compute"}
        own = [name for name in self.default_providers if name not in unused]
        self.default_providers = [
            *own,
            *data.PROVIDERS,
            "n3fit_simu.plugin.setup_providers",
        ]
