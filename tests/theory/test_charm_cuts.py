"""nnpdf cuts charm production by the flavour scheme, which is that of the supplied tables."""

import pytest
from nnpdf_data import THEORY_CARDS_PATH
from nnpdf_data.theorydbutils import fetch_theory
from validphys import filters

from validphys_simu.data.loader import SimuLoader
from validphys_simu.theory.settings import theory_description

CHARM, NNPDF40 = "HERA_NC_318GEV_EAVG_CHARM-SIGMARED", 40_000_000


def kept(description):
    loader, defaults = SimuLoader(), filters.default_filter_settings_input()
    rules = [
        filters.Rule(rule, defaults=defaults, theory_parameters=description, loader=loader)
        for rule in filters.default_filter_rules_input()
        if not rule.dataset
    ]
    commondata = loader.check_commondata(CHARM, variant="legacy")
    return loader.check_internal_cuts(commondata, rules).load().tolist()


@pytest.mark.parametrize("theoryid", ["builtin", "builtin-as0.116"])
def test_the_builtin_theory_keeps_the_37_charm_points_of_nnpdf40(theoryid):
    points = kept(theory_description(theoryid))
    assert points == kept(fetch_theory(THEORY_CARDS_PATH, NNPDF40)) and len(points) == 37
