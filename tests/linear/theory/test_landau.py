import functools
import itertools

import mpmath as mp
import numpy as np
import pytest

from iclbook import linear


@functools.cache
def integral(xi, kappa, gamma):
    def integrand(u):
        offset = gamma + u + 1 - 1 / kappa
        root = mp.sqrt(offset**2 + 4 * (gamma + u) / kappa)
        return u**2 * kappa * (root - offset) / (2 * (gamma + u))

    pieces = [0, *(xi * mp.mpf(100) ** -i for i in range(5, -1, -1))]
    return mp.quad(lambda u: integrand(u) / xi**2, pieces, maxdegree=4) * xi**2


def equation_59(xi, tau, kappa, gamma, ridge):
    with mp.workdps(50):
        xi, tau, kappa, gamma = map(mp.mpf, (xi, tau, kappa, gamma))
        return float(
            (tau - 1) / 2 * xi**2 + integral(xi, kappa, gamma) - tau * ridge * xi
        )


@pytest.mark.parametrize(
    ("kappa", "gamma"), list(itertools.product([0.05, 0.6, 1, 5], [0, 1e-8, 1e-3, 10]))
)
@pytest.mark.slow
def test_potential_matches_high_precision_quadrature(kappa, gamma):
    for xi, (tau, ridge) in itertools.product(
        [1e-9, 1e-3, 1e3], [(1, 0), (kappa, 0), (0.3, 0.1)]
    ):
        value = linear.landau_potential(
            xi, tau=tau, kappa=kappa, gamma=gamma, ridge=ridge
        )
        assert value == pytest.approx(
            equation_59(xi, tau, kappa, gamma, ridge), rel=1e-8, abs=0
        )


def test_potential_broadcasts_and_starts_from_zero():
    values = linear.landau_potential([[0], [1]], tau=[0.5, 1, 2], kappa=1, alpha=np.inf)
    assert values.shape == (2, 3)
    assert np.all(values[0] == 0)
    assert linear.landau_potential(1e-300, tau=0.5, kappa=0.5, gamma=0) == 0
    assert np.diff(values[1]) == pytest.approx([0.25, 0.5])


def test_potential_refuses_a_negative_order_parameter():
    with pytest.raises(ValueError, match=r"^xi must be"):
        linear.landau_potential(-1, tau=1, kappa=1, alpha=1)


def test_resolvent_has_its_limits_at_zero():
    assert linear.resolvent(0, [0.5, 1, 3]).tolist() == pytest.approx(
        [np.inf, np.inf, 1.5]
    )
    assert linear.resolvent(1, 1) == pytest.approx((5**0.5 - 1) / 2)
