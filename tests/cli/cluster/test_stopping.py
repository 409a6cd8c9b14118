import json
import re

import pytest

from evalmill.analysis.stops import stop_between
from evalmill.sweepfile import SweepReader
from tests.support.cluster import Cluster, evalmill
from tests.support.needs import ROOT, need_program
from tests.support.scripted_model import ScriptedModel
from tests.support.sweep_text import benchmark_text

pytestmark = pytest.mark.slow

SIZE = 80
TWO_MODELS, ONE_MODEL = re.findall(
    r"```toml\n(.*?)```", (ROOT / "docs/stopping.md").read_text(), re.S
)


@pytest.fixture
def model(tmp_path):
    def script(request):
        return f"def same(x):\n    return {'x' if request.model == 'candidate' else 'None'}\n"

    need_program("bwrap")
    (tmp_path / "toy.jsonl").write_text(benchmark_text("T", SIZE))
    with ScriptedModel(script, models=["shipped", "candidate"]) as scripted:
        scripted.takes_trials = True
        yield scripted


def written(path, example, model):
    example = example.replace("humaneval+", "toy.jsonl").replace("samples = 5", "samples = 1")
    path.write_text(re.sub(r"http://localhost:\d+/v1", model.url, example))
    return path


def test_a_sweep_stops_is_gated_completed_and_then_stops_another_on_a_cluster(tmp_path, model):
    def run(example):
        toml = written(tmp_path / "both.toml", example, model)
        done = evalmill("run", toml, "--sandbox", "local", "--json", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout), done.stderr

    report, _ = run(TWO_MODELS)
    asked, both = model.count, tmp_path / "both.db"
    assert report["state"] == "finished"
    assert [cell["stopped"][0]["verdict"] for cell in report["cells"]] == ["worse", "better"]
    assert asked == sum(cell["runs"]["done"] for cell in report["cells"]) <= SIZE
    assert evalmill("compare", both, "--fail-if-worse").returncode == 0
    assert evalmill("compare", f"{both}:2", f"{both}:1", "--fail-if-worse").returncode == 5
    copy = tmp_path / "graded.db"
    assert evalmill("grade", both, "--sandbox", "local", "--out", copy).returncode == 0
    with SweepReader(copy) as reader:
        shipped, candidate = reader.cells()
        assert stop_between(reader.info, shipped, reader.info, candidate).verdict == "better"
    (renamed := tmp_path / "renamed.jsonl").write_text(benchmark_text("T", SIZE))
    again = evalmill("grade", both, "--sandbox", "local", "--benchmark", renamed, "--json")
    scores = [[c["baseline"] for c in r["cells"]] for r in (report, json.loads(again.stdout))]
    assert [c["plus"]["pass@1"] for c in scores[0]] == [c["plus"]["pass@1"] for c in scores[1]]
    assert ("Nothing to do" in run(TWO_MODELS)[1], model.count) == (True, asked)

    report, _ = run(TWO_MODELS.partition("[stop]")[0])
    assert [(c["stopped"], c["runs"]["done"]) for c in report["cells"]] == [([], SIZE)] * 2
    assert model.count == 2 * SIZE

    example = ONE_MODEL.replace("shipped.db", "both.db:shipped")
    with Cluster(tmp_path) as cluster:
        cluster.register(model.url)
        cluster.start()
        sent = cluster.command("submit", written(tmp_path / "next.toml", example, model), "--watch")
        assert sent.returncode == 0, sent.stderr
        status = cluster.command("status", "next").stdout
    assert "is finished" in status
    assert f"{3 * SIZE - model.count} skipped" in status
    assert "Stopped early: surely better than shipped" in status
