"""The names that one dataset has had in nnpdf and in SIMUnet's two releases."""

import re

from nnpdf_data.validphys_compatibility import legacy_to_new_mapping, new_to_legacy_map

# Renamed by hand in SIMUnet's 2026 release. Their metadata still name the old FK tables.
_RENAMED = {
    "CMSDY1D12": "CMS_DY_8TEV_MLL",
    "HLLHC_HMDY_NC_EL_FINAL": "HLLHC_DY_14TEV_HL_NC_EL",
    "HLLHC_HMDY_NC_MU_FINAL": "HLLHC_DY_14TEV_HL_NC_MU",
    "HLLHC_HMDY_CC_EL_FINAL": "HLLHC_DY_14TEV_HL_CC_EL",
    "HLLHC_HMDY_CC_MU_FINAL": "HLLHC_DY_14TEV_HL_CC_MU",
}
_ENERGY = re.compile(r"\d+(P\d+)?[GT]EV")


def dataset_names(name: str, variant: str | None = None) -> list[str]:
    """The dataset's own name, then its others, starting with the legacy name of its variant."""
    exact = new_to_legacy_map(name, variant) or []
    others = [old for old, new in legacy_to_new_mapping.items() if new["dataset"] == name]
    return list(dict.fromkeys([name, *exact, *others, *simunet_names(name)]))


def simunet_names(name: str) -> list[str]:
    """What the other SIMUnet release may call a dataset that nnpdf lacks."""
    return [ported_name(name), *_unported_names(name)]


def ported_name(old: str) -> str:
    """The 2026 release's name for a dataset that only SIMUnet has.

    >>> ported_name("ATLAS_CMS_WHEL_8TEV")
    'ATLASCMS_WHEL_8TEV_OBS'
    """
    if old in _RENAMED:
        return _RENAMED[old]
    fields = old.replace("ATLAS_CMS", "ATLASCMS").split("_")
    energy = next((f for f in fields if _ENERGY.fullmatch(f) or f == "NOTFIXED"), "NOTFIXED")
    fields = [field for field in fields if field != energy]
    fields.insert(2, energy)
    return "_".join(fields if len(fields) >= 4 else [*fields, "OBS"])


def _unported_names(new: str) -> list[str]:
    fields = new.removesuffix("_OBS").split("_")
    energy, rest = fields[2:3], fields[:2] + fields[3:]
    orders = [rest, *(rest[:at] + energy + rest[at:] for at in range(1, len(rest) + 1))]
    guesses = ["_".join(order).replace("ATLASCMS", "ATLAS_CMS") for order in orders]
    return [old for old in (*_RENAMED, *guesses) if ported_name(old) == new]
