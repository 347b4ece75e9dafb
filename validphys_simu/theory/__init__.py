"""The built-in theory, which needs no download. See docs/builtin-theory.md."""

from validphys_simu.theory.datasets import contents
from validphys_simu.theory.evolve import evolve_fit
from validphys_simu.theory.folder import is_built, provide_dataset, theory_folder
from validphys_simu.theory.reference_pdf import T0_SET, t0_folder
from validphys_simu.theory.settings import APPROXIMATIONS, is_builtin, theory_description

__all__ = [
    "APPROXIMATIONS",
    "T0_SET",
    "contents",
    "evolve_fit",
    "is_built",
    "is_builtin",
    "provide_dataset",
    "t0_folder",
    "theory_description",
    "theory_folder",
]
