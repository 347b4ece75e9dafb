"""nnpdf's kinematic cuts, evaluated once, and the cut on the validity of the EFT."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from validphys.core import InternalCutsWrapper, TupleComp
from validphys.filters import Rule

from validphys_simu.data.commondata import CachedCommonData
from validphys_simu.io.cache import cached_object
from validphys_simu.io.errors import InputError
from validphys_simu.io.text import COMMA_ADVICE
from validphys_simu.kfactors import DatasetFactors
from validphys_simu.theory.settings import is_builtin


class EvaluatedCuts(InternalCutsWrapper):
    """Cuts that are equal if they keep the same points.

    The host compares rules without their `q2min` and `w2min`, and so confuses different cuts.
    """

    def __init__(self, commondata: CachedCommonData, rules: Sequence[Rule] | None):
        super().__init__(commondata, rules)
        # Closure data and injections keep the points that the measurement keeps.
        self._points = _passing_points(commondata.measured, self.rules)
        self.comp_tuple = (commondata.name, self._points)

    def load(self) -> np.ndarray:
        return np.array(self._points, dtype=int)


class ValidityCuts(TupleComp):
    """The points of other cuts whose scale is not above `simu_max_scale`."""

    def __init__(self, factors: DatasetFactors, cuts: Any, max_scale: float):
        if cuts is not None:
            factors = replace(factors, points=np.asarray(cuts.load(), dtype=int))
        self.name = factors.name
        self._points = tuple(factors.up_to(max_scale).kept.tolist())
        super().__init__(self.name, self._points)

    def load(self) -> np.ndarray:
        return np.array(self._points, dtype=int)


def _passing_points(commondata: CachedCommonData, rules: Sequence[Rule]) -> tuple[int, ...]:
    data = commondata.load()
    if data.commondataproc == "DIS_NC_CHARM":
        rules = list(map(_in_fonll, rules))
    # A rule takes these from the DataFrame again for every point, which is most of its time.
    central_values, kinematics = data.get_cv(), SimpleNamespace(values=data.get_kintable())
    view = SimpleNamespace(**vars(data), get_cv=lambda: central_values, kinematics=kinematics)
    # A rule gives None, at any point, for a dataset or a theory that it does not concern.
    concerned = [rule for rule in rules if rule(view, 0) is not None]
    for rule in concerned:
        if isinstance(rule(view, 0), tuple):  # `x > 0,5` is a pair, which is always true.
            raise InputError(f"The filter rule '{rule.rule_string}' cuts nothing. {COMMA_ADVICE}")
    formulas = sorted(
        repr((rule.rule_string, rule.local_variables, rule.variables, rule.defaults))
        for rule in concerned
    )
    return cached_object(
        "cuts",
        (commondata.digest, formulas),
        lambda: tuple(n for n in range(data.ndata) if all(rule(view, n) for rule in concerned)),
    )


def _in_fonll(rule: Rule) -> Rule:
    """The built-in theory takes charm production from NNPDF's tables, which need their own cuts."""
    if is_builtin(rule.theory_params["ID"]):
        rule = copy(rule)
        rule.theory_params = rule.theory_params | {"FNS": "FONLL-C"}
    return rule
