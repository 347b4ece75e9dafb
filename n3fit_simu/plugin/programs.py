"""n3fit's program, with the plugin's keys, loader and providers."""

import gc
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from n3fit.scripts import n3fit_exec
from reportengine.namespaces import NSList, resolve
from validphys.core import FitSpec, TheoryIDSpec

from n3fit_simu.plugin.embedding import Embedded, FitKeys
from validphys_simu import data
from validphys_simu.data.fit_theories import Theories
from validphys_simu.data.loader import SimuEnvironmentMixin
from validphys_simu.io import layout
from validphys_simu.runcard import FitCard


class FitConfig(FitKeys, n3fit_exec.N3FitConfig):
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


class FitEnvironment(SimuEnvironmentMixin, n3fit_exec.N3FitEnvironment):
    scratch: Path | None = None

    def init_output(self) -> None:
        """With `scratch`, leave the fit's folder alone: our writer makes each replica's whole."""
        if self.scratch is None:
            return super().init_output()
        self.replica_path = self.output_path / layout.FITTED
        self.table_folder = self.input_folder = self.scratch


class FitApp(Embedded, n3fit_exec.N3FitApp):
    config_class = FitConfig
    environment_class = FitEnvironment
    errors = (*Embedded.errors, n3fit_exec.N3FitError)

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
    with _collecting_new_objects(), tempfile.TemporaryDirectory() as scratch:
        return FitApp("n3fit_simu.plugin.fit_providers", provider.__module__).perform(
            provider.__name__, card, folder, replicas, scratch=Path(scratch)
        )


@contextmanager
def _collecting_new_objects() -> Iterator[None]:
    """Cycles in reportengine's graph hold dense covariances. Older objects are slow to scan."""
    gc.freeze()
    try:
        yield
        gc.collect()
    finally:
        gc.unfreeze()
