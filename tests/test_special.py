import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from pybas import appell_f1, hypergeometric1f1, hypergeometric2f1, phi1, trcch
from pybas.numerics import simd
from pybas.numerics._special import log_2f1
from tests.priors.plain import log_integral

LONG = np.longdouble


@pytest.fixture(autouse=True)
def thirty_digits():
    with mp.workdps(30):
        yield


def assert_within_stated_error(actual, expected, *parameters):
    expected = float(expected)
    allowed = 1e-12 * max(1, abs(expected)) + 2e-14 * max(map(abs, parameters))
    assert abs(actual - expected) <= allowed


def euler_mean(function, a, c):
    """log E[function(t)] for t from Beta(a, c - a), by mpmath."""
    points = [0, *np.logspace(-8, -1, 8), 0.5, 0.9, 0.99, 0.999, 1]
    total = mp.quad(lambda t: t ** (a - 1) * (1 - t) ** (c - a - 1) * function(t), points)
    return mp.log(total / mp.beta(a, c - a))


def test_the_examples_of_bas():
    assert hypergeometric2f1(12, 1, 2, 0.65) == pytest.approx(9.580921, abs=1e-6)
    assert hypergeometric1f1(11.14756, 0.5, 0.00175097) == pytest.approx(0.03856253, abs=1e-8)
    assert_allclose(phi1(1, 2, 1.5, 0, 0.01), hypergeometric2f1(2, 1, 1.5, 0.01, log=False), 1e-13)
    assert_allclose(phi1(1, 0, 1.5, 3, 0.01), hypergeometric1f1(1, 1.5, 3, log=False), 1e-13)
    assert phi1(1, 2, 1.5, 1000, 0, log=True) == pytest.approx(996.4253, abs=1e-4)
    beta = float(mp.beta(1.5, 2))
    gauss, kummer = mp.hyp2f1(1.5, 2, 3.5, 0.9), mp.hyp1f1(1.5, 3.5, -3)
    assert_allclose(trcch(1.5, 2, 2, s=0, v=1, k=10) * 100 / beta, float(gauss), 1e-13)
    assert_allclose(trcch(1.5, 2, 0, 3, 1, 1), beta * float(kummer), 1e-13)
    humbert = phi1(1.5, 2, 4.5, -400, 0.2) / 1.25**2 * float(mp.beta(1.5, 3))
    assert_allclose(trcch(1.5, 3, 2, 400, 1, 1.25), humbert, 1e-13)


def test_values_where_bas_overflows_or_fails():
    assert hypergeometric2f1(500, 1, 2, 0.9) == pytest.approx(1142.88, abs=0.005)
    assert hypergeometric2f1(158, 1, 99.5, 0.846934099) == pytest.approx(27.09, abs=0.005)
    assert hypergeometric1f1(2, 5, -1000) == pytest.approx(-11.33, abs=0.005)
    assert phi1(1, 2, 1.5, 900, 0.02, log=True) == pytest.approx(896.5184, abs=1e-4)
    assert phi1(1, 2, 1.5, 900, 0.02) == np.inf
    assert phi1(1, 2, 1.5, [5, 5000], 0.02)[0] == phi1(1, 2, 1.5, 5, 0.02)


@pytest.mark.parametrize(
    ("a", "b", "c"),
    [
        *[(12, 1, 2), (0.3, 0.2, 4), (-7.5, 2, 3), (2, -7.5, 3), (3, 9, 3.5), (5, 2, 2)],
        *[(0, 9, 1), (250, 40, 41), (1.5, 1e-9, 2), (4, 3.5, 0.5), (60, 70, 1e-3)],
    ],
)
def test_2f1_against_mpmath(a, b, c):
    arguments = [0, 1e-9, 0.3, 0.65, 0.93, 0.9999]
    if min(a, b) <= c:
        arguments += [1 - 1e-14, -0.4, -30, -1e15]
    for z, actual in zip(arguments, hypergeometric2f1(a, b, c, arguments), strict=True):
        assert_within_stated_error(actual, mp.log(mp.hyp2f1(a, b, c, z)), a, b, c)


def test_2f1_at_one():
    assert_within_stated_error(hypergeometric2f1(1, 2, 5, 1), mp.log(2), 5)
    assert_within_stated_error(
        hypergeometric2f1(-3.5, 2, 3, 1), mp.log(mp.hyp2f1(-3.5, 2, 3, 1)), 4
    )
    assert hypergeometric2f1([3, 9], [2, 8], 5, 1).tolist() == [np.inf, np.inf]
    assert hypergeometric2f1(-2, 300, 300, 1, log=False) == 0


@pytest.mark.parametrize(
    ("a", "b"),
    [(2, 5), (0.01, 0.02), (1e-10, 3), (3, 3), (0, 2), (40, 900), (11.1, 0.5), (900, 2), (-6.5, 2)],
)
def test_1f1_against_mpmath(a, b):
    sizes = np.array([0, 1e-7, 0.8, 25, 190, 210, 730, 1e4])
    arguments = sizes if a > b else -sizes if a < 0 else [*sizes, *-sizes, 1e15, -1e15]
    for x, actual in zip(arguments, hypergeometric1f1(a, b, arguments), strict=True):
        expected = mp.log(mp.hyp1f1(a, b, x, maxterms=10**5))
        assert_within_stated_error(actual, expected, a, b, x * (a < 0))


@pytest.mark.parametrize(
    "arguments",
    [(1, 20, 1.5, 3, 0.7, 0.6), (2.5, -3, 4, 3, -0.6, 0.5), (0.2, 1, 1, 0.3, 0.4, -0.8)],
)
def test_appell_f1_against_mpmath(arguments):
    assert_within_stated_error(appell_f1(*arguments), mp.log(mp.appellf1(*arguments)), 20)


@pytest.mark.parametrize(("x", "y"), [(-800, 0.5), (-750, -40), (5, 0.99), (60, -1e4)])
def test_phi1_against_mpmath(x, y):
    expected = euler_mean(lambda t: mp.exp(x * t) * (1 - y * t) ** -6, 2, 5)
    assert_within_stated_error(phi1(2, 6, 5, x, y, log=True), expected, 6)


@pytest.mark.parametrize(("s", "v"), [(400, 1), (3, 200), (5e4, 1), (-30, 0.5)])
def test_trcch_against_mpmath(s, v):
    mean = euler_mean(lambda t: mp.exp(-s * t / v) * (1.25 - 0.25 * t) ** -2, 2, 5)
    expected = mean + mp.log(mp.beta(2, 3) / v**2)
    assert_within_stated_error(trcch(2, 3, 2, s, v, 1.25, log=True), expected, 3)


@pytest.mark.parametrize("digits", [1, 3, 5.6])
def test_random_points_of_the_whole_domain(digits):
    rng = np.random.default_rng(int(digits))

    def positive(top=digits):
        return 10 ** rng.uniform(-8 if rng.random() < 0.15 else -1.5, top)

    def below_one():
        return rng.choice([-positive(15), rng.uniform(-1, 1), 1 - 10 ** rng.uniform(-15, 0)])

    for _ in range(12):
        a, c = sorted([positive(), positive()])
        p, q, s = rng.choice([-1, 1], 3) * [positive(), positive(), positive(rng.choice([3, 15]))]
        x, y, v, k = below_one(), below_one(), positive(3), positive(15)
        first, second, b = (p, 1 - LONG(x)), (q, 1 - LONG(y)), LONG(c) - a
        beta = log_integral(a, b)
        scale = a * np.log(LONG(v)) + p * np.log(LONG(k))
        for actual, expected in [
            (hypergeometric2f1(p, a, c, x), log_integral(a, b, 0, [first]) - beta),
            (hypergeometric1f1(a, c, s), log_integral(a, b, -s) - beta),
            (appell_f1(a, p, q, c, x, y), log_integral(a, b, 0, [first, second]) - beta),
            (phi1(a, p, c, s, x, log=True), log_integral(a, b, -s, [first]) - beta),
            (trcch(a, c, p, s, v, k, True), log_integral(a, c, s / v, [(p, 1 / LONG(k))]) - scale),
        ]:
            assert_within_stated_error(actual, expected, c, p, q)


def test_a_long_flat_tail_below_a_peak_is_not_lost():
    arguments = -57.5, 4e-12, 0.07, -0.86
    assert_within_stated_error(hypergeometric2f1(*arguments), mp.log(mp.hyp2f1(*arguments)), 58)


def test_every_build(instruction_set):
    arguments = np.broadcast_arrays(40.0, 1.5, 4.0, np.array([-1e6, 0.2, 0.999]))
    expected = [float(mp.log(mp.hyp2f1(40, 1.5, 4, z))) for z in arguments[3]]
    assert_allclose(simd.fastest(log_2f1)(arguments, False), expected, rtol=1e-13)


def test_laplace_approximations():
    # BAS's values; for a negative argument its 1F1 approximates another function.
    gauss = hypergeometric2f1([12, 20, 3], [1, 2, 1], [2, 9, 7], [0.65, 0.3, -0.5], "Laplace")
    assert_allclose(gauss, [9.4923389737, 1.8214935571, -0.2716995915], atol=1e-9)
    assert hypergeometric1f1(2, 5, 3, laplace=True) == pytest.approx(1.3275087865, abs=1e-9)
    assert_allclose(hypergeometric1f1(3, 5, -3, laplace=True), 1.3275087865 - 3, atol=1e-9)


def test_arguments_broadcast_and_scalars_stay_scalars():
    table = hypergeometric1f1([[1], [2]], 5, [1, 2, 3])
    assert table.shape == (2, 3)
    assert table[1, 2] == hypergeometric1f1(2, 5, 3)
    assert isinstance(trcch(1, 1, 1, 1, 1, 1), float)
    assert appell_f1(1, 1, 1, 2, [], 0.5).shape == (0,)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (hypergeometric2f1, (1, 1, 2, 1.5), "z must be a number from"),
        (hypergeometric2f1, (1, 1, 0, 0.5), "c must be"),
        (hypergeometric2f1, (-1, -2, 3, 0.5), r"a or b in \[0, c\].*a = -1"),
        (hypergeometric2f1, (5, 6, 2, 1 - 1e-12), "both positive"),
        (hypergeometric2f1, (1, 3, 2, 0.5, "Laplace"), "0 < b < c"),
        (hypergeometric2f1, (1, 1, 2, 0.5, "series"), "method must be one of"),
        (hypergeometric1f1, (5, 2, [1, -3]), "if a > b, but a = 5, b = 2, c = -3"),
        (hypergeometric1f1, (-1, 2, 3), "if a < 0"),
        (hypergeometric1f1, (1, 2, np.nan), "c must be"),
        (hypergeometric1f1, (3, 2, 1, True), "0 < a < b"),
        (appell_f1, (2, 1, 1, 2, 0.5, 0.5), "a < c"),
        (appell_f1, (1, 1, 1, 2, 1, 0.5), "x < 1"),
        (phi1, (1, 1, 2, 0, 1), "y < 1"),
        (phi1, ([1, 1], 1, 2, [1, 2, 3], 0), "do not broadcast"),
        (trcch, (1, 1, 1, 1, 0, 1), "v must be"),
        (trcch, (1, 1, "1", 1, 1, 1), "r must be a number or an array"),
    ],
)
def test_input_outside_the_domain_is_named(function, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        function(*arguments)
