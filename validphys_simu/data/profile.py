"""What the host silently leaves out of the `data_path` in the user's nnpdf profile."""

import os
from pathlib import Path

from nnpdf_data.utils import quick_yaml_load

from validphys_simu.runcard.rules import Place, suggestion

# Lower, and the profile's other paths would count as misspellings.
_LIKENESS = 0.85


def check_data_path(place: Place) -> None:
    """Without one of its folders, a fit would take nnpdf's data or the theory's K-factors."""
    if not (path := _profile_file()):
        return
    profile = quick_yaml_load(path) or {}
    for key in profile:
        if key != "data_path" and (hint := suggestion(key, ["data_path"], _LIKENESS)):
            place.problem(f"{path}: nnpdf ignores the key '{key}'.{hint}")
    folders = profile.get("data_path", [])
    if not isinstance(folders, list):
        place.problem(f"{path}: 'data_path' must be a list. Write 'data_path: [{folders}]'.")
        return
    for folder in (folder for folder in folders if not Path(folder).is_dir()):
        expanded = Path(os.path.expanduser(os.path.expandvars(folder)))  # noqa: PTH111
        where = f"{path}: 'data_path' lists {folder}"
        if expanded.is_dir():
            place.problem(f"{where}, which nnpdf does not expand. Write {expanded}.")
        else:
            place.missing.append(
                f"{where}, but there is no folder {expanded.absolute()}. Correct or remove it."
            )


def _profile_file() -> Path | None:
    """The file that the host reads, of which it keeps no record."""
    if given := os.environ.get("NNPDF_PROFILE_PATH"):
        return Path(given)
    folder = Path(os.environ.get("XDG_CONFIG_HOME", Path.home() / ".config")) / "NNPDF"
    return next(filter(Path.exists, (folder / "nnprofile.yaml", folder / "nnprofile.yml")), None)
