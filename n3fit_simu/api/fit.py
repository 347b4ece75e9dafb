"""A finished fit, as numbers."""

import logging
from functools import cached_property
from pathlib import Path

import pandas as pd

from validphys_simu.inference.bounds import INDIVIDUAL, shift_and_broadening
from validphys_simu.inference.summary import bounds_text
from validphys_simu.io import layout
from validphys_simu.io.errors import InputError
from validphys_simu.results import derived
from validphys_simu.results.stored_fit import StoredFit

log = logging.getLogger(__name__)


class Fit:
    """The results in a fit's folder, each read on first use. `print` shows the bounds.

    Attributes
    ----------
    folder : pathlib.Path
        The fit's folder.
    """

    def __init__(self, folder: Path):
        self.folder = folder
        self._stored = StoredFit(folder)

    @property
    def bounds(self) -> pd.DataFrame:
        """The columns of `bounds.csv`, with a row for each parameter under its name."""
        return self._stored.bounds.set_index("parameter")

    @property
    def individual(self) -> pd.DataFrame | None:
        """The columns of `individual.csv`, where the other parameters are as in the SM."""
        stored = self._stored.individual
        return None if stored is None else stored.set_index("parameter")

    @property
    def scans(self) -> pd.DataFrame | None:
        """The rows of `chi2_scans.csv`, with Δχ² along each parameter alone and profiled."""
        return self._stored.scans

    @property
    def exclusion(self) -> pd.DataFrame | None:
        """The rows of `exclusion.csv`, with the couplings that a model may have at each mass."""
        return self._stored.exclusion

    @property
    def validity(self) -> pd.DataFrame | None:
        """The rows of `validity.csv`, with the bounds for cuts up to `simu_max_scale`."""
        return self._stored.validity

    @property
    def evidence(self) -> tuple[float, float] | None:
        """The logarithm of the Bayes factor against the SM, and its sampling error.

        The value is None without a posterior, or unless each parameter has a range or a prior.
        """
        return self._stored.evidence

    @property
    def convergence(self) -> pd.DataFrame:
        """The `r_hat` and `effective_samples` of each parameter that chains have sampled."""
        return self._stored.convergence

    @property
    def replicas(self) -> pd.DataFrame:
        """The parameters of each replica. Row k belongs to member k of the fit's PDF set.

        A fit in which no dataset depends on the PDFs has none.
        """
        return self._stored.replicas.copy()

    @property
    def samples(self) -> pd.DataFrame | None:
        """What the bounds come from, with a column for each parameter.

        These are the samples of the posterior, or the replicas plus the shift in `centring.csv`.
        """
        samples = self._stored.samples
        return None if samples is None else samples.copy()

    @cached_property
    def posterior(self) -> pd.DataFrame | None:
        """Samples of the Bayesian posterior, of equal weight, with a column for each parameter.

        A linear fit that was run without them computes them now, from its own PDFs. The value is
        None if they need a companion fit, which `run(..., posterior=True)` makes.
        """
        stored = self._stored
        can_compute = stored.card.is_linear and stored.parameters and stored.card.depends_on_pdfs
        if stored.posterior is not None or not can_compute:
            return stored.posterior
        from n3fit_simu.commands import job, sampling

        return sampling.own_posterior(job.of_fit(self.folder))

    @property
    def correlations(self) -> pd.DataFrame:
        """The correlations of the parameters, in the samples that the bounds come from."""
        samples = self.samples
        return (self.replicas.iloc[:0] if samples is None else samples).corr()

    @cached_property
    def fixed_pdf(self) -> Fit | None:
        """The fit at fixed PDF, if this one was run with `with_fixed_pdf`."""
        companion = self.folder / f"{self._stored.name_when_run}_{layout.FIXED_PDF}"
        is_whole = companion.exists() and (self.folder / layout.BROADENING).exists()
        return Fit(companion) if is_whole and self._stored.is_source_of(layout.BROADENING) else None

    @property
    def broadening(self) -> pd.DataFrame | None:
        """The shift of each mean from `fixed_pdf`, and (width − fixed width) / fixed width."""
        if self.fixed_pdf is None:
            return None
        change = shift_and_broadening(self._stored.bounds, self.fixed_pdf._stored.bounds)
        return change.set_index("parameter")

    @property
    def warnings(self) -> list[str]:
        """What a reader of the bounds must know."""
        return self._stored.warnings

    def write_report(self) -> Path:
        """Write `report/index.html` in the fit's folder, and return its path."""
        from validphys_simu.reports.compare import write_fit_report

        log.info("Writing the report.")
        reference = self.fixed_pdf.folder if self.fixed_pdf else None
        page = write_fit_report(self.folder, self.folder / layout.REPORT, reference)
        derived.tie(self.folder, layout.REPORT_PAGE)
        return page

    def __repr__(self) -> str:
        return f"Fit({str(self.folder)!r})"

    def __str__(self) -> str:
        fit = self._stored
        if fit.bounds.empty:
            return "The runcard has no parameters, so there are no bounds."
        alone = fit.individual if fit.method != INDIVIDUAL and len(fit.parameters) > 1 else None
        parts = [bounds_text(fit.bounds, fit.directions, alone)]
        if fit.shift.any():
            largest = (abs(fit.shift) / fit.replicas.std()).max()
            parts[0] += (
                f"\nCentring on all the data has moved the replicas by up to {largest:.1f}σ."
            )
        if fit.method == "replicas" and fit.posterior_bounds is not None:
            parts.append(bounds_text(fit.posterior_bounds))
        if lines := fit.remarks + fit.warnings:
            parts.append("\n".join(lines))
        if (change := self.broadening) is not None:
            formats = dict.fromkeys(change, "{:+.0%}".format) | {"shift": "{:+.2g}".format}
            parts.append(f"With the PDF fixed:\n{self.fixed_pdf}")
            parts.append(change.reset_index().to_string(index=False, formatters=formats, na_rep=""))
        return "\n\n".join(parts)


def load_fit(fit: str | Path) -> Fit:
    """Open a fit that this package, SIMUnet or n3fit has made. Nothing is downloaded.

    Parameters
    ----------
    fit
        The path of the fit's folder, or its name in nnpdf's `results_path`.
    """
    if not ((folder := Path(fit).expanduser().resolve()) / layout.CARD).is_file():
        from validphys_simu.data.loader import SimuLoader  # This import is slow.

        folder = SimuLoader().check_fit(fit).path
    if not (folder / layout.CARD).is_file():
        raise InputError(f"{folder} is not a fit: it has no {layout.CARD}. Name a fit's folder.")
    return Fit(folder)
