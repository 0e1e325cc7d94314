"""With no sd, a fit ends under the noise that its residuals show."""

import json
import shutil

import numpy as np
import pytest
from scipy import optimize, stats

import skerry
from benchmarks.scatter import CASES, data_set, scatter

QUICK = {"seed": 1, "islands": 1, "max_epochs": 1, "workers": 0}
TIMES = np.linspace(0.1, 2.8, 40) ** 2
EXACT = {"A": 10 * np.exp(-0.7 * TIMES), "B": 10 - 10 * np.exp(-0.7 * TIMES)}


def conversion(data, **changes):
    return skerry.Problem(
        states={"A": 10, "B": 0},
        fluxes={"v": {"reaction": "A -> B", "rate": "k * A"}},
        parameters={"k": {"bounds": [0.01, 10], "scale": "log"}},
        data={"time": TIMES} | data,
        **changes,
    )


def noisy(**widths):
    rng = np.random.default_rng(3)
    return {name: rng.normal(EXACT[name], sd) for name, sd in widths.items()}


def column(result, name, observable):
    table = result.fitted.to_pydict()
    return np.array(table[name])[np.array(table["observable"]) == observable]


@pytest.mark.parametrize(("noise", "before"), [("constant", 3), ("proportional", 1.3)])
def test_a_dose_series_scatters_about_as_little_as_with_the_true_sd(noise, before):
    case = CASES["dose-series-substrate"]
    assert scatter(case, noise, 12)[0].max() < 1.25
    assert scatter(case, noise, 12, fit_noise=False)[0].max() > before


def test_each_observable_gets_its_own_kind_of_noise():
    result = skerry.fit(conversion(noisy(A=0.05 * EXACT["A"], B=0.2)), **QUICK)
    assert column(result, "noise", "A") == pytest.approx(0.05 * EXACT["A"], rel=0.35)
    assert column(result, "noise", "B") == pytest.approx(0.2, rel=0.35)
    found = result.weighting.observables
    assert found["A"].power > 0.9 > 0.1 > found["B"].power
    assert "proportional" in str(result)


def test_the_likelihood_is_that_of_the_fitted_noise_and_the_cost_that_of_the_weights():
    result = skerry.fit(conversion(noisy(A=0.05 * EXACT["A"], B=0.2)), **QUICK)
    table = result.fitted.to_pydict()
    density = stats.norm.logpdf(table["value"], table["simulated"], table["noise"])
    assert result.log_likelihood == pytest.approx(density.sum())
    assert result.cost == pytest.approx(np.sum(np.square(table["residual"])))
    assert result.cost < min(result.history["best_cost"].to_pylist())
    assert skerry.analyze(result, workers=0).criteria.log_likelihood == result.log_likelihood


def test_the_chain_refutes_first_order_clearance(here):
    free = skerry.fit("problem.toml", **QUICK)
    text = (here / "problem.toml").read_text()
    (here / "fixed.toml").write_text(text.replace("{ bounds = [0.2, 2] }", "1"))
    fixed = skerry.fit("fixed.toml", **QUICK)
    assert stats.chi2.sf(2 * (free.log_likelihood - fixed.log_likelihood), 1) < 1e-4


@pytest.mark.parametrize("source", ["run", "problem.toml"])
def test_a_refit_of_the_export_has_errors_of_the_right_size(source, here):
    pytest.importorskip("petab")
    settings = {"fit_noise": source == "run"}  # a problem alone has only its curves' scales
    result = skerry.fit("problem.toml", out="run", settings=settings, **QUICK)
    again = skerry.fit(skerry.export(source, "petab"), **QUICK)
    assert again.log_likelihood == pytest.approx(result.log_likelihood, abs=0.01)
    for name, own in result.uncertainty.parameters.items():
        assert again.parameters[name] == pytest.approx(own.value, abs=0.05 * own.se)
        assert 0.4 < again.uncertainty.parameters[name].se / own.se < 2.5


def test_a_stated_sd_is_kept_and_weighed_against_the_fitted_noise():
    data = noisy(A=0.5, B=0.005)
    result = skerry.fit(conversion(data | {"A_sd": np.full(40, 0.5)}), **QUICK)
    known = skerry.fit(
        conversion(data, observables={"A": {"sd": 0.5}, "B": {"sd": 0.005}}), **QUICK
    )
    error = known.uncertainty.parameters["k"].se
    assert result.parameters["k"] == pytest.approx(known.parameters["k"], abs=0.3 * error)
    assert set(column(result, "noise", "A")) == {0.5}
    assert list(result.weighting.observables) == ["B"]


def test_a_likelihood_with_a_limit_gets_the_shape_of_its_noise_too():
    values = noisy(A=0.05 * EXACT["A"])["A"]
    result = skerry.fit(
        conversion({"A": [str(v) if v > 0.06 else "<0.06" for v in values]}), **QUICK
    )
    assert column(result, "noise", "A") == pytest.approx(0.05 * EXACT["A"], rel=0.4)
    assert result.cost == pytest.approx(-result.log_likelihood)


def test_logarithms_differ_only_in_their_level():
    logs = {name: {"transform": "log10"} for name in "AB"}
    data = noisy(A=0.1 * EXACT["A"], B=0.005 * EXACT["B"])
    found = skerry.fit(conversion(data, observables=logs), **QUICK).weighting.observables
    for name, share in {"A": 0.1, "B": 0.005}.items():
        assert found[name].smallest == pytest.approx(found[name].largest)
        assert found[name].largest == pytest.approx(share / np.log(10), rel=0.3)


def test_the_units_of_an_observable_do_not_matter():
    data = noisy(A=0.05 * EXACT["A"], B=0.2)
    fits = [
        skerry.fit(
            conversion({"A": data["A"], "Y": unit * data["B"]}, observables={"Y": f"{unit} * B"}),
            **QUICK,
        )
        for unit in (1, 1e-9)
    ]
    assert fits[1].x == pytest.approx(fits[0].x, rel=1e-5)
    assert fits[1].cost == pytest.approx(fits[0].cost, rel=1e-4)


def test_proportional_noise_is_followed_through_a_dozen_decades():
    exact = 10 * np.exp(-4 * TIMES)
    values = np.random.default_rng(1).normal(exact, 0.05 * exact)
    result = skerry.fit(conversion({"A": values}), **QUICK)
    best = optimize.least_squares(lambda k: (10 * np.exp(-k * TIMES) - values) / exact, 4).x
    assert result.x == pytest.approx(best, abs=1e-3)  # half a standard error
    assert column(result, "noise", "A") == pytest.approx(0.05 * exact, rel=0.4, abs=0)


def test_a_sparse_fit_keeps_its_zeros():
    result = skerry.fit(
        skerry.Problem(
            states={"A": 10, "B": 0, "C": 1},
            fluxes={
                "v": {"reaction": "A -> B", "rate": "k * A * C^g"},
                "w": {"reaction": "-> C", "rate": 1},
            },
            parameters={"k": {"bounds": [0.01, 10], "scale": "log"}, "g": {"bounds": [-1, 1]}},
            data={"time": TIMES} | noisy(A=0.05 * EXACT["A"]),
        ),
        sparse=True,
        **QUICK,
    )
    assert result.parameters == {"k": pytest.approx(0.7, rel=0.01), "g": 0}
    assert result.weighting.observables["A"].power > 0.9


def test_readings_rounded_to_zero_do_not_rule_the_fit():
    values = noisy(A=0.03 * EXACT["A"])["A"]
    result = skerry.fit(conversion({"A": np.where(values < 0.1, 0, values)}), **QUICK)
    assert result.parameters["k"] == pytest.approx(0.7, rel=0.02)


def test_exact_data_keep_their_weights_and_have_a_finite_likelihood():
    result = skerry.fit(conversion(EXACT), **QUICK)
    assert result.weighting is None
    assert result.parameters["k"] == pytest.approx(0.7, rel=1e-6)
    assert 500 < result.log_likelihood < np.inf


def test_one_exact_observable_beside_a_noisy_one_sets_the_fit():
    result = skerry.fit(conversion(noisy(A=0, B=0.3)), **QUICK)
    assert result.parameters["k"] == pytest.approx(0.7, rel=1e-5)


def test_the_curves_scales_can_be_kept():
    data = noisy(A=0.05 * EXACT["A"])
    result = skerry.fit(conversion(data), settings={"fit_noise": False}, **QUICK)
    best, _ = optimize.curve_fit(lambda t, k: 10 * np.exp(-k * t), TIMES, data["A"])
    assert result.weighting is None
    assert result.x == pytest.approx(best, rel=1e-5)


def test_a_target_that_the_search_has_met_is_met_by_the_result():
    case = CASES["dose-series-product"]
    problem = case.problem(data_set(case, "constant", 0)[0], None)
    target = problem.costs(list(case.true.values()))[0]
    result = skerry.fit(problem, target=target, seed=1, workers=0)
    assert result.stop_reason == "target"
    assert result.cost <= target


def test_every_way_to_score_a_run_uses_its_weights(finished, here):
    result = skerry.Result.load(finished)
    shutil.copy(finished / "result.json", "copy.json")
    scores = [
        skerry.evaluate(finished),
        skerry.evaluate(finished, result.parameters),
        *(skerry.evaluate("problem.toml", each) for each in (result, finished, "copy.json")),
    ]
    assert {(s.cost, s.log_likelihood) for s in scores} == {(result.cost, result.log_likelihood)}
    assert skerry.analyze("problem.toml", result, workers=0).cost == result.cost


def test_a_results_weights_are_not_laid_on_other_data():
    result, other = skerry.fit(conversion(noisy(A=0.1)), **QUICK), conversion(noisy(A=0.2))
    assert skerry.evaluate(other, result) == other.evaluate(result.x)


def test_an_extended_run_has_the_bits_of_an_unbroken_one(finished, here):
    skerry.fit("problem.toml", out="run", seed=1, islands=2, max_epochs=1, workers=0)
    extended, whole = skerry.resume("run", max_epochs=3, workers=0), skerry.Result.load(finished)
    assert (extended.parameters, extended.weighting) == (whole.parameters, whole.weighting)


def test_a_released_run_keeps_its_weights(finished, tmp_path):
    run = shutil.copytree(finished, tmp_path / "run")
    recipe = json.loads((run / "settings.json").read_text())
    del recipe["search"]["fit_noise"]
    (run / "settings.json").write_text(json.dumps(recipe))
    shutil.rmtree(run / "checkpoints")
    (run / "result.json").unlink()
    assert skerry.resume(run, workers=0).weighting is None


def test_a_function_without_sigma_has_the_likelihood_of_its_residuals():
    y = noisy(A=0.01)["A"]
    result = skerry.curve_fit(lambda t, k: 10 * np.exp(-k * t), TIMES, y, bounds=(0.1, 2), **QUICK)
    residuals = y - 10 * np.exp(-result.x[0] * TIMES)
    expected = stats.norm.logpdf(residuals, 0, np.sqrt(np.mean(residuals**2))).sum()
    assert result.log_likelihood == pytest.approx(expected)
