import math
import random

import numpy as np
import pytest

from skerry.models.core.errors import InputError
from skerry.models.formats.toml.reactions import is_power_law, parse_reaction, rate_factors
from skerry.models.formulas.expression import Apply, names
from skerry.models.formulas.intervals import interval
from skerry.models.formulas.parser import MAX_CHARACTERS, measure, parse_formula

FUNCTIONS = {"exp": np.exp, "log": np.log, "log2": np.log2, "log10": np.log10}
OPERATORS = FUNCTIONS | {
    "+": lambda *terms: sum(terms),
    "*": lambda *factors: math.prod(factors),
    "/": np.divide,
    "^": np.power,
    "neg": np.negative,
}


def value(tree, point):
    if isinstance(tree, Apply):
        return OPERATORS[tree.operator](*(value(part, point) for part in tree.arguments))
    return point[tree] if isinstance(tree, str) else tree


def random_formula(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "c", "two"])
    left, right = (random_formula(rng, rng.randrange(depth)) for _ in range(2))
    forms = [f"{left} {sign} {right}" for sign in "+-*/^"]
    return rng.choice([*forms, f"-{left}", f"({left})", f"{rng.choice(list(FUNCTIONS))}({left})"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a^2", -4),
        ("a^b^a", 512),
        ("a^-1 * b", 1.5),
        ("a^-a^a", 2**-4),
        ("a ** b", 8),
        ("12 / a / b", 2),
        ("12 / a * b", 18),
        ("10 - a - b", 5),
        ("1e-1 + .5 + 2.", 2.6),
        ("b \N{MULTIPLICATION SIGN} a^\N{MINUS SIGN}1", 1.5),
        ("log(exp(b)) + log2(8) + log10(100)", 8),
    ],
)
def test_precedence_is_that_of_mathematics(text, expected):
    assert value(parse_formula(text, "key"), {"a": 2.0, "b": 3.0}) == pytest.approx(expected)


def test_random_formulas_mean_what_they_mean_in_python():
    rng = random.Random(1)
    point = dict(zip(["a", "b", "c", "two"], np.array([0.7, 1.3, 1.9, 2]), strict=True))
    for _ in range(500):
        text = random_formula(rng, 5)
        with np.errstate(all="ignore"):
            expected = eval(text.replace("^", "**"), FUNCTIONS | point)
            found = value(parse_formula(text, "key"), point)
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-12, nan_ok=True), text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the formula ends"),
        ("2 X", "'X' stands where an operator"),
        ("(a + b", "')' is needed"),
        ("a * * b", "'*' stands where a number"),
        ("X^0,5", "decimals with a point"),
        ("erf(a)", "'erf' is not a function"),
        ("max(a, 0,5)", "decimals with a point"),
        ("min(a)", "a second argument of min"),
        ("a.b.c", "'.' stands"),
        ("__import__('os')", "is not a function"),
        ("1e999", "too large"),
        ("(" * 5000 + "a" + ")" * 5000, "nested more than 60"),
        ("-" * 5000 + "a", "nested more than 60"),
        ("a^" * 5000 + "a", "nested more than 60"),
        ("1-a/b*(" * 30 + "a" + ")" * 30, "nested more than 60"),
        ("a" * (MAX_CHARACTERS + 1), "the limit is 100,000"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_formula_is_refused_with_its_key_and_cause(text, cause):
    with pytest.raises(InputError, match=r"^the\.key: ") as caught:
        parse_formula(text, "the.key")
    assert cause in str(caught.value)


def test_a_long_chain_makes_a_shallow_tree():
    tree = parse_formula("-".join(["a/b/c"] * 5000), "key")
    assert measure(tree, {})[1] == 4
    assert len(list(names(tree))) == 15_000


def test_an_interval_holds_every_value_within_the_bounds():
    rng, draws = random.Random(2), np.random.default_rng(2)
    for _ in range(1000):
        tree = parse_formula(random_formula(rng, 4), "key")
        bounds = {n: tuple(sorted(rng.sample([-2.0, -0.5, 0.0, 0.5, 3.0], 2))) for n in "abc"}
        bounds["two"] = (2.0, 2.0)
        low, high = interval(tree, bounds)
        with np.errstate(all="ignore"):
            found = value(tree, {n: draws.uniform(*ends, 50) for n, ends in bounds.items()})
        found = found[np.isfinite(found)]
        slack = 1e-9 * (1 + abs(found))
        assert np.all((low <= found + slack) & (found - slack <= high)), (tree, bounds)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 - f", (0, 1)),
        ("s^2", (0, 4)),
        ("s^3", (-1, 8)),
        ("1 / f", (1, math.inf)),
        ("1 / -f", (-math.inf, -1)),
        ("f^s", (0, math.inf)),
        ("10^s", (0.1, 100)),
        ("1 / s", (-math.inf, math.inf)),
        ("log(s)", (-math.inf, math.inf)),
    ],
)
def test_an_interval_is_tight_where_each_name_appears_once(text, expected):
    bounds = {"f": (0.0, 1.0), "s": (-1.0, 2.0)}
    assert interval(parse_formula(text, "key"), bounds) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-> A", {"A": 1}),
        ("A -> 0", {"A": -1}),
        ("2A + 0.5 * B --> 1/3 E1", {"A": -2, "B": -0.5, "E1": 1 / 3}),
        ("A + B \N{RIGHTWARDS ARROW} 2 B", {"A": -1, "B": 1}),
        ("0.1 A + 0.2 A -> 0.3 A + B", {"B": 1}),
        ("2E1 -> A", {"E1": -2, "A": 1}),
        ("1e+2 A + u -> B", {"A": -100, "B": 1}),
    ],
)
def test_a_reaction_gives_the_net_change_of_each_state(text, expected):
    assert parse_reaction(text, "key", ["A", "B", "E1"], ["u"]) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("A <- B", "exactly one arrow"),
        ("A = B", "exactly one arrow"),
        ("A -> B -> A", "exactly one arrow"),
        ("A + -> B", "cannot read"),
        ("-1 A -> B", "cannot read"),
        ("1/0 A -> B", "coefficient '0'"),
        ("a -> B", "Did you mean 'A'"),
    ],
)
def test_a_bad_reaction_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_reaction(text, "key", ["A", "B"], [])


@pytest.mark.parametrize(
    "text",
    [
        "k * X^-0.1 * Y^g",
        "k * X * X^g / X^2",
        "k * (X / K)^g / (Y * K)",
        "(k + K) * (X^2 * Y)^(1 - g)",
        "exp(-k) / (X / Y^-g)",
        "((g - 1) * (g - 2))^0.5 * X",
    ],
)
def test_a_power_law_keeps_the_value_of_its_rate_and_each_state_once(text):
    point = {"k": 1.7, "K": 0.6, "g": 0.3, "X": 2.3, "Y": 0.9}
    factors = rate_factors(parse_formula(text, "key"), "key", ["X", "Y"])
    rate = math.prod(value(base, point) ** value(order, point) for base, order in factors)
    assert rate == pytest.approx(eval(text.replace("^", "**"), FUNCTIONS | point))
    states = [base for base, _ in factors if {"X", "Y"} & set(names(base))]
    assert sorted(states) == [name for name in "XY" if name in text]


@pytest.mark.parametrize(
    "text", ["k * X / (K + X)", "k * X - K", "exp(X)", "k^X", "X^X", "k * time()", "X^time()"]
)
def test_a_rate_that_is_no_power_law_is_one_factor(text):
    rate = parse_formula(text, "key")
    assert rate_factors(rate, "key", ["X"]) == ((rate, 1.0),)
    assert not is_power_law(((rate, 1.0),), ["X"])


def test_a_square_root_is_a_kinetic_order():
    assert rate_factors(parse_formula("k * sqrt(X)", "key"), "key", ["X"]) == (("k", 1), ("X", 0.5))


@pytest.mark.parametrize("text", ["abs(a)", "sin(a)", "cos(a)", "min(a, b)", "max(a, b)"])
def test_the_interval_of_a_function_is_its_range(text):
    functions = {"abs": abs, "sin": np.sin, "cos": np.cos, "min": np.minimum, "max": np.maximum}
    for a, b in np.sort(np.random.default_rng(1).uniform(-6, 6, (30, 2, 2))):
        values = eval(text, functions | {"a": np.linspace(*a, 4000), "b": np.linspace(*b, 4000)})
        found = interval(parse_formula(text, "key"), {"a": tuple(a), "b": tuple(b)})
        assert found == pytest.approx((values.min(), values.max()), abs=2e-3)
