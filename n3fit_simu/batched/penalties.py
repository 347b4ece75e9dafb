"""Positivity and integrability, with their growing Lagrange multipliers."""

from typing import Any, NamedTuple

from n3fit_simu.batched.network import Array, elu

# n3fit raises the multipliers after this many steps.
PERIOD = 100
_POSITIVITY_ALPHA = 1e-7


class Penalties(NamedTuple):
    """The rows are those of all positivity sets, then those of all integrability sets."""

    positivity_sets: Array  # (set, positivity row): 1 where the row belongs to the set
    multipliers: Array  # (period, row)

    @property
    def n_rows(self) -> int:
        return self.multipliers.shape[1]

    def __call__(self, values: Array, step: Array, ops: Any) -> tuple[Array, Array]:
        """(row, replica) → positivity by set (set, replica), and integrability (replica,)."""
        scaled = values * ops.transpose(ops.take(self.multipliers, step // PERIOD, axis=0))
        positive, integrable = ops.split(scaled, [self.positivity_sets.shape[1]], axis=0)
        positivity = ops.matmul(self.positivity_sets, elu(-positive, _POSITIVITY_ALPHA, ops))
        return positivity, ops.sum(integrable * integrable, axis=0)
