import shutil
import subprocess
import sys

import pytest
import yaml

from tests.dashboards.boards import FOLDER, NAMES, board, panels
from tests.support.needs import ROOT


def check(*words):
    command = [sys.executable, "-m", "dashboards", "--check", *map(str, words)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.mark.slow
def test_the_committed_json_is_what_the_code_makes():
    done = check()
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_an_edited_a_missing_and_a_stray_file_are_all_drift(tmp_path):
    shutil.copytree(FOLDER / "json", tmp_path, dirs_exist_ok=True)
    (tmp_path / "sweep.json").write_text("{}")
    (tmp_path / "vllm.json").rename(tmp_path / "old.json")
    done = check("--folder", tmp_path)
    assert done.returncode == 1
    assert "sweep.json, vllm.json, old.json" in done.stderr


@pytest.mark.parametrize("name", NAMES)
def test_each_panel_has_a_unit_a_description_and_a_query(name):
    assert panels(name)
    for panel in panels(name):
        assert panel["fieldConfig"]["defaults"]["unit"], panel["title"]
        assert panel["description"].endswith("."), panel["title"]
        assert panel["targets"], panel["title"]


@pytest.mark.parametrize("name", NAMES)
def test_the_panels_fill_the_page_with_no_gap_or_overlap(name):
    places = [panel["gridPos"] for panel in board(name)["panels"]]
    squares = [
        (place["y"] + down, place["x"] + across)
        for place in places
        for down in range(place["h"])
        for across in range(place["w"])
    ]
    assert sorted(squares) == [divmod(index, 24) for index in range(len(squares))]


def test_the_dashboards_use_the_provisioned_data_source():
    provisioned = yaml.safe_load((FOLDER / "grafana/datasources/evalmill.yaml").read_text())
    (source,) = provisioned["datasources"]
    users = [
        user
        for name in NAMES
        for user in (*panels(name), *board(name)["templating"].get("list", ()))
    ]
    assert {user["datasource"]["uid"] for user in users} == {source["uid"]}
    config = yaml.safe_load((FOLDER / "prometheus/prometheus.yml").read_text())
    assert source["jsonData"]["timeInterval"] == config["global"]["scrape_interval"]
