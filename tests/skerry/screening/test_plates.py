import numpy as np
import pandas as pd
import pytest

import skerry
from tests.skerry.screening.tables import by_curve, curve

BOTH = {"control": "DMSO", "positive_control": "blank"}
VEHICLE, BLANK = [98, 103, 100, 99, 101, 99], [1, -1, 0, 2, -2, 0]


def plate(name, vehicle=VEHICLE, blank=BLANK, compound="A", **shape):
    wells = {"curve": ["DMSO"] * len(vehicle) + ["blank"] * len(blank), "response": vehicle + blank}
    rows = pd.concat([pd.DataFrame(wells), curve(compound, **{"end": 0} | shape)])
    return rows.assign(plate=name, response=500 + 40 * rows.response)


def screened(*plates, **options):
    rows = by_curve(skerry.screen(pd.concat(plates), out="out", **options or BOTH))
    return rows, pd.read_csv("out/plates.csv").set_index("plate")


def test_a_plates_row_has_its_controls_and_their_z_prime(here):
    row = screened(plate("=p"))[1].loc["'=p"]
    sds = np.std([VEHICLE, BLANK], axis=1, ddof=1)
    assert (row.control_mean, row.positive_mean, row.control_n) == (4500, 500, 6)
    assert (row.control_sd, row.positive_sd) == pytest.approx(40 * sds)
    assert (row.z_prime, row.status) == (pytest.approx(1 - 3 * sds.sum() / 100), "ok")


@pytest.mark.parametrize(
    ("vehicle", "blank"),
    [
        ([0, 99, 101], BLANK),
        ([100, -10], BLANK),
        ([*VEHICLE, 0, 3], BLANK),
        ([*VEHICLE, 210], BLANK),
        (VEHICLE, [*BLANK, 100]),
    ],
)
def test_a_wild_control_well_does_not_move_the_ic50(here, vehicle, blank):
    rows, plates = screened(plate("p", vehicle, blank))
    assert (rows["A"]["ic50"], rows["A"]["flags"]) == (pytest.approx(0.4, 1e-4), "control_outlier")
    assert plates.status["p"] == "wells_left_out"


def test_a_failed_plate_flags_its_curves_and_gives_no_untreated_level(here):
    failed = plate("bad", [20, 60, 40, 80], [10, 50, 30, 0], "B", start=-200, end=-200)
    swapped = plate("swapped", BLANK, VEHICLE, "C")
    rows, plates = screened(plate("p"), plate("q"), failed, swapped)
    assert list(plates.status) == ["ok", "ok", "failed", "failed"]
    assert ["failed_plate" in row["flags"] for row in rows.values()] == [False, True, True]
    assert not rows["B"]["active"]


def test_a_failed_plate_does_not_spoil_the_readings_from_sound_ones(here):
    row = screened(plate("p"), plate("bad", [20, 60, 40, 80], [10, 50, 30, 0]))[0]["A"]
    assert (row["flags"], row["n"], row["n_missing"]) == ("failed_plate_left_out", 16, 16)
    assert row["ic50"] == pytest.approx(0.4, rel=1e-4)


def test_with_only_a_vehicle_a_plate_is_judged_by_its_scatter(here):
    plates = plate("p", blank=[]), plate("q", [40, 80, 120, 160], [], "B")
    found = screened(*plates, control="DMSO")[1]
    assert (list(found.status), found.z_prime.isna().all()) == (["ok", "failed"], True)


def test_controls_show_that_a_level_curve_is_active(here):
    rows = screened(plate("p", start=3, end=3), plate("q", compound="B", end=100))[0]
    found = [(row["active"], row["ec50_text"], row["ic50_text"]) for row in rows.values()]
    assert found == [(True, "< 0.002", "< 0.002"), (False, "", "> 32")]
