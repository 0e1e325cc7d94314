"""General rates, noise, priors and censored values, as the problem file gives them."""

import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import stats

from skerry.models.core.files import File
from skerry.models.formats.problem_file import study_files, study_from_files
from skerry.models.formats.toml.parameters import unmeasured_parameters
from skerry.models.formulas.expression import TIME, Apply
from skerry.models.problem import Problem
from skerry.models.study.description import Prior
from skerry.models.study.fingerprint import fingerprint
from tests.models.decay import decay, refusal, rows

SIGMA = {"bounds": [0.01, 1]}
TWO = {"experiment": ["a", "b"], "time": 1, "A": [1.0, 2.0]}


def flux(rate, reaction="A -> B"):
    return {"convert": {"reaction": reaction, "rate": rate}}


def limits(study):
    return list(zip(study.likelihood.censored.tolist(), study.measurements.value, strict=True))


def test_time_is_the_clock_unless_the_file_declares_it():
    assert decay(observables={"y": "time"}).observables[0].formula == TIME
    study = decay(observables={"y": "time * time()"}, parameters={"time": 2})
    assert study.observables[0].formula == Apply("*", ("time", TIME))
    assert "only rates, observables and their sd" in refusal(inputs={"u": "2 * time"})


@pytest.mark.parametrize("arrow", ["<->", "<=>", "<-->", "\u21cc"])
def test_a_reversible_reaction_takes_a_net_rate(arrow):
    study = decay(fluxes=flux("k * A - B", f"A {arrow} 2 B"))
    assert study.fluxes[0].stoichiometry == {"A": -1, "B": 2}
    assert study.likelihood is None
    assert "no backward term" in refusal(fluxes=flux("k * A", f"A {arrow} B"))


@pytest.mark.parametrize("rate", ["-A * k", "-k * A / (1 + A)", "-(k * A)"])
def test_a_rate_that_is_never_positive_is_refused(rate):
    assert "The reaction gives the direction" in refusal(fluxes=flux(rate))


def test_a_hill_term_of_an_empty_state_needs_an_order_of_zero_or_more():
    hill = flux("k * B^g / (1 + B^g)")
    assert "its order can be negative" in refusal(fluxes=hill, parameters={"g": -1})
    assert len(decay(fluxes=hill).fluxes[0].factors) == 1


def test_an_input_of_zero_switches_a_general_rate_off():
    study = decay(
        TWO,
        fluxes=flux("u * k * A / (1 + A)"),
        parameters={"k": SIGMA | {"per_experiment": True}},
        experiments={"a": {"u": 0}, "b": {}},
    )
    assert study.box.names == ("k[b]",)


def test_a_noise_formula_serves_the_rows_without_an_sd():
    data = {"time": [1, 2], "y": [3.0, 4.0], "y_sd": [0.5, None]}
    study = decay(
        data, observables={"y": {"formula": "2 * A", "sd": "s * y"}}, parameters={"s": SIGMA}
    )
    assert study.likelihood.formulas == (Apply("*", ("s", Apply("*", (2.0, "A")))),)
    assert study.likelihood.noise.tolist() == [-1, 0]
    assert study.measurements.sd.tolist() == [0.5, 1]
    assert study.measurements.sd_given
    assert unmeasured_parameters(study) == []


def test_noise_and_priors_go_with_each_copy_of_a_parameter():
    own = SIGMA | {"per_experiment": True, "prior": " Log-Normal( \u22121, .5 )"}
    study = decay(
        TWO,
        observables={"A": {"sd": "s"}},
        parameters={"s": own},
        experiments={"a": {}, "b": {}, "idle": {}},
    )
    assert study.box.names == ("k", "s[a]", "s[b]")
    assert study.likelihood.priors == tuple(
        Prior(name, "log-normal", (-1, 0.5), truncated=True) for name in ("s[a]", "s[b]")
    )


def test_curves_without_sd_keep_their_weights_and_share_an_estimated_factor():
    data = {"time": [1, 2], "A": [3.0, 4.0], "B": [30.0, 40.0], "lose": 1.0, "lose_sd": 0.1}
    study = decay(data, observables={"A": {"noise": "laplace"}})
    assert rows(study) == rows(decay(data))
    assert study.box.names == ("k", "relative sd")
    assert study.likelihood.formulas == ("relative sd",)
    assert study.likelihood.noise.tolist() == [0, 0, 0, 0, -1, -1]
    assert study.likelihood.laplace.tolist() == [True] * 2 + [False] * 4


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"observables": {"A": {"sd": "sigma"}}}, "observables.A.sd: unknown name 'sigma'"),
        ({"observables": {"A": {"sd": "k - 1"}}}, "the sd can be negative (-0.9)"),
        ({"observables": {"A": {"sd": SIGMA}}}, "only a parameter has bounds"),
        ({"observables": {"A": {"noise": 0.1}}}, "The size of the noise is 'sd'"),
        ({"observables": {"A": {"distribution": "laplace"}}}, "Did you mean 'noise'?"),
        ({"parameters": {"k": SIGMA | {"prior": "normal"}}}, "is not a prior"),
        (
            {"parameters": {"k": SIGMA | {"prior": "normal(0,5, 1)"}}},
            "k.prior: a normal prior takes 2",
        ),
        ({"parameters": {"k": SIGMA | {"prior": "uniform(0, 0.5)"}}}, "rules out some values"),
        ({"parameters": {"k": SIGMA | {"prior": "normal(99, 1)"}}}, "gives no probability"),
    ],
)
def test_bad_noise_and_priors_are_refused_with_their_cause(tables, words):
    assert words in refusal(**tables)


def test_a_noise_formula_that_the_table_overrides_everywhere_is_refused():
    data = {"time": [1], "A": [1.0], "sd": [0.1]}
    assert "would not be used" in refusal(data, observables={"A": {"sd": "k"}})


EXPECTED = [(-1, 0.5), (0, 1.25), (1, 100)]


@pytest.mark.parametrize(
    "text",
    [
        "time,A\n1,<0.5\n2,1.25\n3,>100\n4,<NA>\n",
        "time,A\n1, < 0.5\n2,1.25\n3,>= 1e2\n",
        "time;A\n1;<=0,5\n2;1,25\n3;\u2265\u00a0100\n",
        "time\tobservable\tvalue\n1\tA\t\u2264.5\n2\tA\t1.25\n3\tA\t>100\n",
    ],
)
def test_limits_are_read_as_people_type_them(text):
    assert limits(decay(File("d.csv", text.encode()))) == EXPECTED


@pytest.mark.parametrize("first", ["<0.5", "< 0,5"])
def test_limits_may_stand_among_the_true_numbers_of_a_workbook_or_a_frame(first, tmp_path):
    cells = [first, 1.25, ">100"]
    book = openpyxl.Workbook()
    for row in [("time", "A"), *enumerate(cells)]:
        book.active.append(row)
    book.save(tmp_path / "d.xlsx")
    assert limits(decay(tmp_path / "d.xlsx")) == EXPECTED
    assert limits(decay(pd.DataFrame({"time": [1, 2, 3, 4], "A": [*cells, np.nan]}))) == EXPECTED


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("1,n.d.", "line 2, column 'A': 'n.d.' is a censored value without its limit"),
        ("1,<LOD", "without its limit"),
        ('1,"<1,234"', "may mark decimals or thousands"),
        ("<1,1", "line 2, column 'time'"),
    ],
)
def test_an_unclear_limit_is_refused(row, words):
    assert words in refusal(File("d.csv", f"time,A\n{row}\n".encode()))


@pytest.mark.parametrize("name", ["a", "+a"])
def test_saved_files_hold_the_whole_likelihood_and_the_fingerprint_covers_it(name):
    def build(values=("<1.234", "1.234", ">1e-07"), noise="laplace", sd="s", prior="normal(1, 2)"):
        data = {"experiment": name, "time": 1, "A": values, "A_sd": [None, None, 1], "B": 2.0}
        return decay(
            data,
            fluxes=flux("k * A / (1 + A) * exp(-time)"),
            observables={"A": {"sd": sd, "noise": noise}},
            parameters={"s": SIGMA | {"prior": prior}},
        )

    assert fingerprint(study_from_files(study_files(build()), "p")) == fingerprint(build())
    assert fingerprint(build(("1.234", "<1.234", ">1e-07"))) == fingerprint(build())
    others = [
        build((">1.234", "1.234", ">1e-07")),
        build(noise="normal"),
        build(sd="2 * s"),
        build(prior="normal(1, 3)"),
    ]
    assert len({fingerprint(study) for study in (build(), *others)}) == 5


@pytest.mark.parametrize(("noise", "law"), [("normal", stats.norm), ("laplace", stats.laplace)])
def test_the_cost_is_the_negative_log_of_densities_tails_and_priors(noise, law):
    study = decay(
        {"time": [1, 2, 3], "A": [">1", "0.7", "<0.5"]},
        observables={"A": {"sd": "s + 0.1 * A", "noise": noise}},
        parameters={"s": SIGMA | {"prior": "exponential(2)"}},
    )
    mean = 2 * np.exp(-0.6 * np.array([1, 2, 3]))
    first, second, third = (law(each, 0.2 + 0.1 * each) for each in mean)
    prior = stats.truncexpon(0.99 / 2, loc=0.01, scale=2)
    expected = first.logsf(1) + second.logpdf(0.7) + third.logcdf(0.5) + prior.logpdf(0.2)
    assert Problem.from_study(study).evaluate([0.6, 0.2]).cost == pytest.approx(-expected, abs=1e-5)


def test_the_documented_likelihood_loads():
    page = Path(__file__).parents[3].joinpath("docs/problem-file.md").read_text()
    problem, data = re.findall(r"```\w+\n(.*?)```", page.split("## Likelihoods")[1], re.S)
    study = study_from_files({"problem.toml": problem.encode(), "data.csv": data.encode()}, "p")
    assert study.box.names == ("V", "K", "sigma", "share")
    assert study.likelihood.censored.sum() == -2
