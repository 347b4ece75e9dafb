"""What a fit is, in words."""

import pandas as pd

from validphys_simu import theory
from validphys_simu.actions.output.markup import markdown_text
from validphys_simu.actions.output.shown_fit import SOURCES, ShownFit
from validphys_simu.actions.output.text_tables import text_table


def _facts(fit: ShownFit) -> dict[str, object]:
    stored = fit.stored
    injected = "closure test" if stored.card.fakedata else "measured, with an injection"
    of_pdfs = {
        "Replicas": len(stored.replicas),
        "PDF": "fixed" if stored.card.fixed_pdf_fit else "fitted",
    }
    facts: dict[str, object] = {
        "Description": str(stored.card.description or ""),
        "Theory": stored.card.theoryid or "stored predictions",
        "Datasets": len(stored.card.dataset_inputs),
        "Data": injected if stored.card.fakedata or stored.card.simu_injection else "measured",
        **(of_pdfs if stored.card.depends_on_pdfs else {}),
        "Free parameters": len(fit.free),
    }
    if fit.parameters:
        facts["Highest power of the coefficients"] = stored.card.simu_order
        if running := stored.card.simu_rge:
            facts["Coefficients run from"] = f"{running['scale']:g} GeV"
        if stored.card.simu_max_scale:
            facts["Highest scale of a point"] = f"{stored.card.simu_max_scale:g} GeV"
        facts["Bounds from"] = SOURCES[fit.method]
    return facts


@text_table
def fits_overview_table(fits_coefficients: list) -> pd.DataFrame:
    """The settings that tell fits apart."""
    columns = [pd.Series(_facts(fit), name=fit.label, dtype=object) for fit in fits_coefficients]
    return pd.concat(columns, axis=1)


def print_theory_caveats(fits_coefficients: list) -> str:
    """The approximations of the built-in theory if it is used, and where tables came from."""
    theories = [fit.stored.card.theoryid for fit in fits_coefficients]
    parts = [theory.APPROXIMATIONS] * any(map(theory.is_builtin, theories))
    labels: dict[str, list[str]] = {}
    for fit in fits_coefficients:
        origins = fit.stored.record.get("tables", {})
        items = (f"{origin}: " + ", ".join(datasets) for origin, datasets in origins.items())
        listed = "".join(f"- {markdown_text(item)}\n" for item in items)
        labels.setdefault(listed, []).append(markdown_text(fit.label))
    for listed, sharing in labels.items():
        if listed:
            parts.append(f"The tables of {' and '.join(sharing)} come from:\n\n{listed}")
    return "\n".join(parts)


def print_fit_label(fit_coefficients: ShownFit) -> str:
    """The fit's label as text, where `{@fit@}` would be read as Markdown."""
    return markdown_text(fit_coefficients.label)
