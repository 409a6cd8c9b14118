import json

from evalmill.plugins import registry
from tests.support.in_process import evalmill


def listed():
    found = json.loads(evalmill("benchmarks", "--json").stdout)["benchmarks"]
    return {each.pop("name"): each for each in found}


def test_each_benchmark_is_listed_with_its_state(no_datasets, monkeypatch, tmp_path):
    (tmp_path / "copy.jsonl").write_text("It is not read.")
    monkeypatch.setenv("APPS_OVERRIDE_PATH", str(tmp_path / "copy.jsonl"))
    monkeypatch.setenv("MBPP_OVERRIDE_PATH", str(tmp_path / "gone"))
    found = listed()
    assert {name: each["state"] for name, each in found.items()} == {
        **dict.fromkeys(["starter", "apps"], "here"),
        **dict.fromkeys(
            ["bigcodebench", "livecodebench", "multipl-e", "humanevalpack"], "download"
        ),
        **dict.fromkeys(["humaneval", "humaneval+", "mbpp"], "download"),
        "mbpp+": "missing",
    }
    assert found["bigcodebench"]["options"]["split"] == "complete"
    assert found["livecodebench"]["variable"] == "LIVECODEBENCH_OVERRIDE_PATH"
    words = evalmill("benchmarks").words
    assert "options: split=complete, subset=full" in words
    assert f"MBPP_OVERRIDE_PATH={tmp_path / 'gone'}" in words


def test_a_plugin_is_listed_as_one_also_if_it_has_one_of_our_names(no_datasets, monkeypatch):
    monkeypatch.setattr(registry, "names", lambda group: ["apps", "ours"])
    found = listed()
    assert [found[name]["state"] for name in ("apps", "ours")] == ["plugin"] * 2
