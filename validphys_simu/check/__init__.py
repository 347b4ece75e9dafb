"""`simufit check`: everything that is wrong with a fit runcard, or missing for it, at once."""

from collections.abc import Mapping
from typing import NamedTuple

from validphys_simu.check.grouping import grouped
from validphys_simu.check.without_pdfs import examine_data
from validphys_simu.data.profile import check_data_path
from validphys_simu.data.stored_data import StoredData
from validphys_simu.io.errors import InputError, MissingResource, log_once
from validphys_simu.runcard import CardLike, FitCard, examine_card
from validphys_simu.runcard.consistency import check_consistency
from validphys_simu.runcard.rules import Place


class Verdict(NamedTuple):
    text: str
    exit_status: int

    def required(self) -> str:
        """Return the text for a card that is ready, and raise it for any other."""
        if self.exit_status:
            is_wrong = self.exit_status == InputError.exit_status
            raise (InputError if is_wrong else MissingResource)(self.text)
        return self.text


def check_card(given: CardLike, fetch: bool = False) -> Verdict:
    """Check a card without fitting. The status is 0, 2 (wrong input) or 3 (missing resource).

    With `fetch`, missing resources are downloaded and the built-in theory is built, as for a fit.
    """
    return _checked(given, fetch, Place())


def _checked(given: CardLike, fetch: bool, place: Place) -> Verdict:
    paragraphs = []
    check_data_path(place)
    with place.recording():
        card = examine_card(given, place)
        check_consistency(card, place)
        if card.depends_on_pdfs:
            paragraphs += _check_with_pdfs(card, fetch, place)
        else:
            paragraphs += filter(None, examine_data(card, place, fetch)[1:])
    return _verdict("The runcard" if isinstance(given, Mapping) else given, paragraphs, place)


def _check_with_pdfs(card: FitCard, fetch: bool, place: Place) -> list[str]:
    # These import validphys, which is slow.
    from validphys_simu.check.factors import check_factors
    from validphys_simu.check.host_sections import check_host_sections
    from validphys_simu.check.resources import Resources

    paragraphs = []
    resources = Resources(card, fetch, place)
    resources.look_up()
    resources.check_data()
    resources.check_legacy_names()
    resources.check_basis()
    check_host_sections(resources)
    paragraphs += check_factors(card, resources, place)
    return paragraphs


def _verdict(name: object, paragraphs: list[str], place: Place) -> Verdict:
    sections = {"Notes": place.notes, "Missing": place.missing, "Problems": place.problems}
    for title, items in sections.items():
        if items:
            paragraphs.append("\n- ".join([f"{title}:", *grouped(items)]))
    if place.problems:
        status, summary = InputError.exit_status, "cannot be fitted: see the problems above"
    elif place.missing:
        status, summary = MissingResource.exit_status, "is valid so far, but needs what is missing"
    else:
        status, summary = 0, "is ready to fit"
    return Verdict("\n\n".join([*paragraphs, f"{name} {summary}."]), status)


def require_ready(given: CardLike) -> str:
    """Fetch what a fit of the card needs, or raise with all that stands in its way."""
    # A first pass refuses a wrong card before any download or computation.
    verdict = _checked(given, False, place := Place())
    if not place.problems and (place.missing or place.deferred):
        verdict = check_card(given, fetch=True)
    return verdict.required()


def require_data(card: FitCard) -> StoredData:
    """Return the data of a card that needs no PDFs, or raise with all that stands in its way."""
    check_data_path(place := Place())
    check_consistency(card, place)
    data, _ = examine_data(card, place, fetch=not place.problems)
    _verdict(card, [], place).required()
    for note in grouped(place.notes):
        log_once(note)
    return data
