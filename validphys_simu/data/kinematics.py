"""Where a dataset's points lie in the plane of x and Q²."""

import logging
from types import SimpleNamespace

import numpy as np
from validphys import kinematics
from validphys.core import CommonDataSpec

from validphys_simu.data.legacy import LegacyCommonData

log = logging.getLogger(__name__)

# The legacy processes whose first variable is a rapidity.
_WITH_RAPIDITY = ("DYP", "EWK_RAP", "EWJ_RAP", "EWJ_JRAP", "HIG_RAP", "HQP_YQ", "JET", "PHT")


def x_and_q2(commondata: CommonDataSpec, points: np.ndarray) -> np.ndarray:
    """(2, dot). A hadronic point has a dot for each beam."""
    if not len(points):
        return np.empty((2, 0))
    # The host leaves a process that it does not know as text, and reads DIS's k2 as Q, not Q².
    process, is_known = str(commondata.process_type), hasattr(commondata.process_type, "xq2map")
    if is_known and not isinstance(commondata, LegacyCommonData):
        chosen = SimpleNamespace(load=lambda: points)
        return np.array(kinematics.xq2map_with_cuts(commondata, chosen).fitted, dtype=float)

    first, scale2, energy = commondata.load().kinematics.to_numpy(float)[points].T
    is_legacy = commondata.metadata.kinematic_coverage == ["k1", "k2", "k3"]
    if is_legacy and process.startswith("DIS"):
        return np.array([first, scale2])
    if not (is_legacy and np.all(scale2 > 0) and np.all(scale2 < energy**2)):
        log.warning(f"The kinematics of {commondata.name} ({process}) give no x and Q².")
        return np.empty((2, 0))
    rapidity = first * process.startswith(_WITH_RAPIDITY)
    x = np.minimum(np.sqrt(scale2) / energy * np.exp([rapidity, -rapidity]), 1)
    return np.array([x.ravel(), np.tile(scale2, 2)])
