"""`simufit report`: validphys with the plugin's keys and actions."""

import html
import importlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
import validphys.app
from reportengine.checks import CheckError
from reportengine.configparser import ConfigError
from reportengine.environment import EnvironmentError_
from reportengine.resourcebuilder import ResourceError
from reportengine.utils import yaml_rt
from ruamel.yaml import YAMLError
from validphys import config, mplstyles
from validphys.loader import LoaderError

from validphys_simu import actions, data
from validphys_simu.data.loader import SimuEnvironmentMixin
from validphys_simu.data.parameter_config import SimuConfigMixin
from validphys_simu.io.errors import InputError, MissingResource, log_once
from validphys_simu.io.text import read_text, yaml_strings
from validphys_simu.reports.config import ReportConfigMixin
from validphys_simu.reports.saving import ReportBuilder
from validphys_simu.results.fingerprint import notice_of_changes
from validphys_simu.runcard.inheritance import MAX_CARD_MEGABYTES

log = logging.getLogger(__name__)

FORMATS = ("png", "pdf")
# A fixed height of titles spares measuring each axis again. Unhinted text is quicker to draw, and
# as wide in PNG as in PDF.
_STYLE = [mplstyles.smallstyle, {"axes.titley": 1.0, "text.hinting": "no_hinting"}]
# The first module that has a name provides it.
PROVIDERS = [*actions.PROVIDERS, *data.PROVIDERS, *reversed(validphys.app.providers)]


class ReportEnvironment(SimuEnvironmentMixin, config.Environment):
    pass


class ReportConfig(ReportConfigMixin, SimuConfigMixin, config.Config):
    pass


def run_report(
    card: Path | str, output: Path | str, formats: Sequence[str] = FORMATS, net: bool = True
) -> None:
    """Run the `actions_` of a report card. Without `net`, nothing missing is downloaded."""
    path = Path(card)
    text = read_text(path, MAX_CARD_MEGABYTES)
    if not isinstance(yaml_strings(text, path), dict):
        raise InputError(f"{path}: a report card must be a mapping of keys to values.")
    try:
        settings = yaml_rt.load(text)
    except (YAMLError, ValueError) as error:
        raise InputError(f"{path}: bad YAML: {error}") from None
    if "actions_" not in settings:
        raise InputError(
            f"{path}: the key 'actions_' is missing. List `- report(main=True)` there."
        )
    run_actions(settings, Path(output), path, formats, net)


def run_actions(
    settings: Mapping[str, Any], output: Path, card: Path | None, formats: Sequence[str], net: bool
) -> None:
    """Like `run_report`, for a card in memory. Templates are sought beside `card`."""
    with users_errors(card or "The report"), matplotlib.style.context(_STYLE):
        environment = ReportEnvironment(output=output, config_yml=card, formats=formats, net=net)
        try:
            output.absolute().parent.mkdir(parents=True, exist_ok=True)
            environment.init_output()
        except OSError as error:
            raise InputError(f"Cannot write the report in {output}: {error.strerror}.") from None
        parser = ReportConfig(settings, environment=environment)
        providers = [importlib.import_module(name) for name in PROVIDERS]
        targets = parser.parse_actions_(settings["actions_"])
        builder = ReportBuilder(parser, providers, targets, environment=environment)
        builder.rootns.update(environment.ns_dump())
        builder.resolve_fuzzytargets()
        parser.dump_lockfile()
        builder.execute_sequential()
    opened = sorted(environment.loader.opened_fits.items())
    each = (notice_of_changes(folder) if known is None else known for folder, known in opened)
    if notices := list(filter(None, each)):
        _show_at_the_top(notices, output)


def _show_at_the_top(notices: list[str], output: Path) -> None:
    """On each page, since a card's own template has no place for them."""
    for notice in notices:
        log_once(notice)
    banner = "".join(f'\n<p role="alert"><strong>{html.escape(n)}</strong></p>' for n in notices)
    for page in output.glob("*.html"):
        head, body, rest = page.read_text("utf-8").partition("<body>")
        if body and not rest.startswith(banner):
            page.write_text(head + body + banner + rest, "utf-8")


@contextmanager
def users_errors(source: object) -> Iterator[None]:
    """Turn the host's complaints about a card into the errors that end without a traceback."""
    try:
        yield
    except (ConfigError, ResourceError, CheckError, EnvironmentError_, LoaderError) as error:
        missing = isinstance(error, LoaderError) or isinstance(error.__context__, LoaderError)
        kind = MissingResource if missing else InputError
        raise kind(f"{source}: {str(error).strip()}") from error
