"""The reports that need no card: those of a fit and of a scan, and a comparison."""

import re
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

from reportengine.utils import yaml_safe

from validphys_simu.actions.output.markup import markdown_text
from validphys_simu.data.loader import DownloadingLoader, SimuLoader
from validphys_simu.inference.bounds import INDIVIDUAL
from validphys_simu.io import layout
from validphys_simu.kfactors.sectors import is_wilson_coefficient
from validphys_simu.reports.program import FORMATS, run_actions
from validphys_simu.results.stored_fit import StoredFit

TEMPLATES = Path(__file__).parent / "templates"

# The files in TEMPLATES, in the order of the page. Each needs a fit in one of the `_subsets`.
SECTIONS = {
    "overview": None,
    "abridged": "many",
    "bounds": "eft",
    "individual": "alone",
    "reach": "operators",
    "exclusion": "with_masses",
    "validity": "cut",
    "methods": "sampled",
    "broadening": "compared",
    "histograms": "free",
    "closure": "injected",
    "closure_pdfs": "closures",
    **dict.fromkeys(("correlations", "contours", "pairs"), "several"),
    "chi2_scans": "scanned",
    "stored_chi2": "tabulated",
    "pdf_correlations": "free",
    "chi2": None,
    "data": "eft",
    **dict.fromkeys(("pdfs", "luminosities")),
    **dict.fromkeys(("fisher", "stability"), "free"),
    "host_comparison": None,
}
_BSM_ONLY = {"overview", "bounds", "broadening", "histograms", "closure", "correlations"}
_BSM_ONLY |= {"abridged", "methods", "luminosities", "exclusion"}
_OF_PDFS = {"methods", "closure_pdfs", "pdf_correlations", "chi2", "data", "pdfs", "luminosities"}
_OF_PDFS |= {"fisher", "stability", "host_comparison"}
_OF_SAMPLES = {"histograms", "correlations", "contours", "pairs"}
# Each panel takes a tenth of a second, and five sections have one for each parameter.
MAX_PANELS = 60
_FIT_HEADING = "## {@print_fit_label@}"


def write_fit_report(
    fit_folder: Path | str, output: Path | str, reference: Path | str | None = None
) -> Path:
    """The report that ends `simufit run`, against a `reference` fit if given. Returns its page.

    It downloads nothing.
    """
    named = [Path(fit).absolute() for fit in (fit_folder, reference) if fit is not None]
    fits = [StoredFit(SimuLoader().check_fit(path).path) for path in named]
    sections = set(SECTIONS) - {"host_comparison"}
    if fits[0].method != "replicas":
        sections.remove("pairs")  # Contours show thousands of samples better than dots do.
    return _render(fits, _labels(fits), sections, {}, Path(output), net=False)


def compare_fits(
    fit: Path | str,
    reference: Path | str,
    output: Path | str,
    *,
    bsmonly: bool = False,
    bsmonly_2d: bool = False,
    reduced: bool = False,
    norm_threshold: float | None = None,
    use_fitcommondata: bool = False,
    labels: Sequence[str | None] = (None, None),
    net: bool = True,
) -> Path:
    """Compare two fits, each given by name or path. Returns the page.

    The three switches are SIMUnet's, and shorten the report. Closure data are used for closure
    fits even without `use_fitcommondata`.
    """
    loader = DownloadingLoader() if net else SimuLoader()
    fits = [StoredFit(loader.check_fit(name).path) for name in (fit, reference)]
    sections = set(SECTIONS)
    if bsmonly or bsmonly_2d or reduced:
        sections = _BSM_ONLY.union(["pairs"] * bsmonly_2d, ["pdfs", "chi2"] * reduced)
    options = {"norm_threshold": norm_threshold, "use_fitcommondata": use_fitcommondata}
    return _render(fits, _labels(fits, labels), sections, options, Path(output), net)


def write_scan_report(folder: Path) -> None:
    """The report of `simufit scan`."""
    card = {"scan": str(folder), "meta": {"title": markdown_text(folder.name)}}
    card |= {"template_text": _template("scan"), "actions_": ["report(main=True)"]}
    run_actions(card, folder / layout.REPORT, None, FORMATS, net=False)


def _template(name: str) -> str:
    return (TEMPLATES / f"{name}.md").read_text("utf-8")


def _labels(fits: Sequence[StoredFit], given: Sequence[str | None] = (None, None)) -> list[str]:
    """Distinct labels of plain characters, since the host's tables would read markup in them."""
    chosen = [label or fit.folder.name for fit, label in zip(fits, given, strict=False)]
    labels = [re.sub(r"[^\w .,+()%=-]", " ", label).strip(" _") for label in chosen]
    if len({re.sub(r"[^\w-]", "", label) for label in labels}) < len(labels):
        return [f"{label} ({place})" for place, label in enumerate(labels, 1)]
    return labels


def _subsets(fit: StoredFit, n_fits: int) -> dict[str, Any]:
    """Tell whether a fit belongs to each of the namespaces that the templates loop over."""
    free = [parameter for parameter in fit.parameters if parameter.fixed is None]
    return {
        "eft": fit.parameters,
        "free": free,
        "compared": free and n_fits == 2,
        "sampled": free and fit.posterior is not None,
        "several": len(free) > 1,
        "many": len(free) > MAX_PANELS,
        "alone": len(free) > 1 and fit.method != INDIVIDUAL and fit.individual is not None,
        "operators": any(map(is_wilson_coefficient, free)),
        "with_masses": fit.exclusion is not None,
        "scanned": fit.scans is not None and len(fit.scans),
        "cut": fit.validity is not None,
        "tabulated": fit.chi2_by_dataset is not None,
        "injected": free and fit.truth.notna().any(),
        "closures": fit.card.fakedata and fit.card.fakepdf,
    }


def _render(
    fits: Sequence[StoredFit],
    labels: Sequence[str],
    sections: set[str],
    options: dict[str, Any],
    output: Path,
    net: bool,
) -> Path:
    named = [{"id": str(fit.folder), "label": own} for fit, own in zip(fits, labels, strict=True)]
    each = [_subsets(fit, len(fits)) for fit in fits]
    subsets = {key: list(compress(named, (own[key] for own in each))) for key in each[0]}
    if not all(fit.card.depends_on_pdfs for fit in fits):
        sections = sections - _OF_PDFS
    if any(fit.method == INDIVIDUAL for fit in fits):
        sections = sections - _OF_SAMPLES
    shown = [
        name for name, key in SECTIONS.items() if name in sections and (not key or subsets[key])
    ]

    card = yaml_safe.load(TEMPLATES / "settings.yml") | options | {"max_panels": MAX_PANELS}
    card |= {name: {"fits": subset} for name, subset in subsets.items()}
    card |= {"fits": named, "pdfs": named, "ratio": {"normalize_to": len(fits)}}
    card["meta"] = {"title": markdown_text(" against ".join(labels))}
    text = "\n".join(map(_template, shown))
    for name, subset in subsets.items():
        if len(subset) == len(fits):
            # Sections in one namespace share their covariance matrices and predictions.
            text = text.replace(f"{name}::fits", "fits")
    card["template_text"] = text if len(fits) > 1 else text.replace(_FIT_HEADING, "")
    run_actions(card, output, None, FORMATS, net)
    return output / "index.html"
