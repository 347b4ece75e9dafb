"""The built-in theory's folder in the cache."""

import functools
import logging
from pathlib import Path

from validphys_simu.cache import cache_entry, cached_folder
from validphys_simu.theory.datasets import CORE_DATASETS, write_dataset
from validphys_simu.theory.dglap import hoppet_version
from validphys_simu.theory.reference_pdf import T0_FILE
from validphys_simu.theory.responses import responses_for
from validphys_simu.theory.settings import DEFAULT_ID, alphas_of

log = logging.getLogger(__name__)


def theory_folder(theoryid: str = DEFAULT_ID) -> Path:
    """A theory folder in the host's layout, built on first use."""
    return cached_folder("theories", _inputs(theoryid), functools.partial(_build, theoryid))


def is_built(theoryid: str = DEFAULT_ID) -> bool:
    return cache_entry("theories", _inputs(theoryid)).exists()


def _inputs(theoryid: str) -> tuple[object, ...]:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return alphas_of(theoryid), hoppet_version(), sources, T0_FILE


def _build(theoryid: str, folder: Path) -> None:
    from nnpdf_data.commondataparser import parse_new_metadata
    from nnpdf_data.utils import DEFAULT_PATH_VPDATA

    log.info("Computing the theory '%s'. Later runs reuse it.", theoryid)
    (folder / "cfactor").mkdir()
    responses = responses_for(alphas_of(theoryid))
    for name in CORE_DATASETS:
        # nnpdf's own data: sets in the user's `data_path` must not enter a shared cache.
        setname, observable = name.rsplit("_", 1)
        metadata = parse_new_metadata(DEFAULT_PATH_VPDATA / setname / "metadata.yaml", observable)
        write_dataset(folder, metadata, responses)
