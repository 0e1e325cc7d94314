"""Problems that name an SBML model and a table of conditions, on a live service."""

import skerry
from tests.models.formats.petab.problems import DECAY


def test_a_model_and_its_conditions_are_uploaded_with_the_data(client, tmp_path):
    (tmp_path / "decay.xml").write_text(DECAY)
    (tmp_path / "strains.csv").write_text("strain,A,k\nwild,,\nfast,3,2 * k\n")
    (tmp_path / "data.csv").write_text("strain,time,A\nwild,1,1.2\nwild,2,0.7\nfast,1,1.1\n")
    (path := tmp_path / "problem.toml").write_text(
        'model = "decay.xml"\nconditions = "strains.csv"\ndata = "data.csv"\n'
        "[parameters]\nk = { bounds = [0.01, 10] }\n"
    )
    options = {"seed": 1, "islands": 2, "max_epochs": 2}
    served = client.submit(path, **options).result(60)
    local = skerry.fit(path, workers=0, **options)
    assert (served.parameters, served.cost) == (local.parameters, local.cost)
