"""From polynomials in the operators' coefficients to polynomials in the fitted parameters."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from validphys_simu.errors import InputError
from validphys_simu.kfactors.table import MAX_MONOMIALS, Block, Product
from validphys_simu.parameters import Parameter
from validphys_simu.polynomial import Monomial, Polynomial

# A term on its way: the parameters that it has gained, and the operators still to replace.
_Term = tuple[Monomial, Product]


def in_parameters(block: Block, parameters: Sequence[Parameter], order: int) -> Polynomial:
    """Substitute C_op = Σ_p linear_combination[p][op] · c_p, keeping powers up to `order`.

    Operators that no parameter names are zero. One factor is replaced at a time, and equal terms
    are merged in between, which keeps dense combinations of many operators cheap.
    """
    weights = defaultdict(list)
    for index, parameter in enumerate(parameters):
        for operator, weight in parameter.linear_combination.items():
            weights[operator].append((index, weight))
    kept = [
        row
        for row, product in enumerate(block.products)
        if len(product) <= order and all(operator in weights for operator in product)
    ]
    terms: list[_Term] = [((), block.products[row]) for row in kept]
    ratios = np.asarray(block.ratios[kept])
    while any(operators for _, operators in terms):
        merged: dict[_Term, int] = {}
        entries = []
        for source, (monomial, operators) in enumerate(terms):
            if not operators:
                entries.append((1.0, merged.setdefault((monomial, ()), len(merged)), source))
                continue
            for index, weight in weights[operators[0]]:
                term = (tuple(sorted((*monomial, index))), operators[1:])
                entries.append((weight, merged.setdefault(term, len(merged)), source))
            if len(merged) > 2 * MAX_MONOMIALS:
                raise _too_many()
        values, targets, sources = zip(*entries, strict=True)
        ratios = csr_array((values, (targets, sources)), shape=(len(merged), len(terms))) @ ratios
        terms = list(merged)
    if len(terms) > MAX_MONOMIALS:
        raise _too_many()
    acting = np.flatnonzero(ratios.any(axis=1))
    monomials = tuple(terms[row][0] for row in acting)
    return Polynomial.concatenate([Polynomial(monomials, ratios[acting])])


def _too_many() -> InputError:
    return InputError(
        f"simu_parameters give more than the limit of {MAX_MONOMIALS:,} monomials."
        " Lower 'simu_order', or fit fewer parameters."
    )
