"""Holds each period of training to the exact model.

That model is evaluated at the period's best epoch, or else at its last. The stopping rule then
judges that epoch again, and a period whose χ² was too far off is repeated on a finer model.
"""

import numpy as np

from n3fit_simu.batched.model import Losses
from n3fit_simu.batched.progress import Level, Progress
from n3fit_simu.batched.shared import Problem
from n3fit_simu.batched.stopping import NEVER, Best
from n3fit_simu.batched.training import SETTLED_CHI2
from n3fit_simu.batched.trees import merged, select

# The total χ² of either side, which one step changes by about 30, may be off by this much, and by
# this part of its change since the period before.
_TOLERANCE, _OF_CHANGE = 3.0, 0.2
# The parts of that below which the next period is long, and beyond which it needs a new curvature.
_CALM, _STALE_CURVATURE = 0.15, 0.4
_SETTLING_EPOCHS = 1000
# The factors by which a period may raise the χ² of a replica far from the data, and of another.
_SETBACK, _BOUNCE = 1.3, 1.05


def reviewed(
    problem: Problem, progress: Progress, exact: Losses, n_points: np.ndarray
) -> tuple[Progress, np.ndarray]:
    """Return the progress with each period confirmed or undone, and which were undone."""
    state, before, is_checked, level, curvature, *_ = progress
    error = np.where(is_checked, 0, _errors(progress, exact, n_points))
    is_off = ~(error <= 1) & ~_is_on_its_way(problem, progress, exact)
    repeats = ~is_checked & (level < Level.EXACT) & (is_off | state.best.diverged)
    is_stale = ~(error <= _STALE_CURVATURE) | (level > Level.LOCAL)
    curvature = np.where(is_stale[:, None, None], np.nan, curvature)
    probe = state.probe._replace(chi2=exact.chi2.astype(state.probe.chi2.dtype))
    state = state._replace(best=_judged_again(problem, progress, exact), probe=probe)
    state = merged(state, select(before, repeats), repeats)
    local = np.where((level <= Level.LOCAL) & (error < _CALM), Level.LONG, Level.LOCAL)
    quickest = local if problem.expansion else Level.QUICK
    level = np.select([repeats, is_checked], [level + 1, level], quickest)
    return progress._replace(state=state, level=level, curvature=curvature), repeats


def _errors(progress: Progress, exact: Losses, n_points: np.ndarray) -> np.ndarray:
    """Return each replica's error on its worse side, as a part of what is allowed."""
    seen, earlier = progress.state.probe.chi2, progress.before.probe.chi2
    change = np.nan_to_num(abs(exact.chi2 - earlier), posinf=0)
    errors = abs(exact.chi2 - seen) / (_TOLERANCE / n_points + _OF_CHANGE * change)
    # An epoch whose validation χ² is far too high cannot be the best, whatever its value.
    errors[np.minimum(exact.chi2, seen)[:, 1] > exact.chi2[:, 0] + SETTLED_CHI2, 1] = 0
    return errors.max(axis=1)


def _is_on_its_way(problem: Problem, progress: Progress, exact: Losses) -> np.ndarray:
    """Tell which replicas have no best epoch in sight, and need only not be thrown back."""
    before = progress.before
    is_early, earlier = before.point.step < _SETTLING_EPOCHS, before.probe.chi2[:, 0]
    # Later on, those that are far are trapped behind the pole of a ratio, where no expansion holds.
    is_far = earlier > min(SETTLED_CHI2, problem.stopping.threshold_chi2)
    holds = exact.chi2[:, 0] < np.where(is_far, _SETBACK, 1) * earlier
    is_local = progress.level <= Level.LOCAL
    is_tolerated = np.where(is_local, holds, np.isfinite(exact.training))
    # The exact tables would cost a straggler that the local model has failed many times as much.
    is_spared = ~is_local & (problem.expansion is not None) & (exact.chi2[:, 0] < _BOUNCE * earlier)
    return (is_early | is_far | is_spared) & is_tolerated & (before.best.epoch == NEVER)


def _judged_again(problem: Problem, progress: Progress, exact: Losses) -> Best:
    """Apply the stopping rule to the exact losses of each new best epoch."""
    (_, seen, probe, _), earlier = progress.state, progress.before.best
    side = int(problem.exact.validated)
    again = problem.stopping(earlier, probe.weights, exact, side, probe.step - 1, np)
    stop_epoch = np.where(seen.stop_epoch == NEVER, again.stop_epoch, seen.stop_epoch)
    again = again._replace(stop_epoch=stop_epoch, diverged=seen.diverged)
    is_new = ~progress.is_checked & (seen.epoch != earlier.epoch)
    return merged(seen, select(again, is_new), is_new)
