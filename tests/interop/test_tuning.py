"""Other people's readers on the files that a study writes."""

import csv
import json
from xml.etree import ElementTree

import pytest
import yaml
from programs import tensorboard, trellis

TEXT = 'a "b", <c> & d'
PARAMETERS = [
    {"parameterName": "learning-rate", "type": "DISCRETE", "discreteValues": [0.001, 0.01]},
    {"parameterName": "dataset", "type": "CATEGORICAL", "categoricalValues": [TEXT]},
    {"parameterName": "poisoned", "type": "CATEGORICAL", "categoricalValues": ["no", "yes"]},
]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / TEXT).mkdir()
    fields = {"maxTrials": 4, "algorithm": "GRID_SEARCH", "params": PARAMETERS}
    (folder / "t.yaml").write_text(yaml.dump({"trainingInput": {"hyperparameters": fields}}))
    trellis(folder, "tune --hptuning t.yaml --job-dir s --num_epochs 2", "tests/toy_trellis")
    return folder / "s"


def rows_of(study):
    with (study / "trials.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_csv_the_chart_and_the_best_config(study):
    rows = rows_of(study)
    assert [(row["trial"], row["rank"], row["dataset"]) for row in rows] == [
        (trial, rank, TEXT) for trial, rank in [("3", "1"), ("1", "2"), ("2", ""), ("4", "")]
    ]
    assert TEXT in ElementTree.parse(study / "trials.svg").getroot().itertext()
    assert yaml.safe_load((study / "best_config.yaml").read_text())["learning_rate"] == 0.01


def test_the_hparams_view_lists_every_trial(study, tmp_path):
    expected = {
        row["trial"]: (
            {"learning-rate": float(row["learning-rate"]), "dataset": TEXT}
            | {"poisoned": row["poisoned"]},
            [pytest.approx(float(row["valid_loss"]))] if row["rank"] else [],
            "STATUS_SUCCESS" if row["rank"] else "STATUS_FAILURE",
        )
        for row in rows_of(study)
    }
    query = {"sliceSize": 10, "allowedStatuses": ["STATUS_SUCCESS", "STATUS_FAILURE"]}

    def trials(reply):
        return {
            group["name"]: (
                group["hparams"],
                [metric["value"] for metric in group["metricValues"]],
                group["sessions"][0]["status"],
            )
            for group in reply["sessionGroups"]
        }

    with tensorboard(study, "auto", tmp_path) as shows:
        shows("data/plugin/hparams/session_groups", trials, expected, json.dumps(query).encode())
