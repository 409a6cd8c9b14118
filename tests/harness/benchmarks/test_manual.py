import re

from evalmill.benchmarks import load_benchmark, parse_benchmark
from evalmill.benchmarks.inputs import decode_inputs
from evalmill.benchmarks.reading import MAX_BYTES
from evalmill.benchmarks.samples import MAX_FILE_BYTES, MAX_SAMPLE_BYTES, MAX_SAMPLES
from evalmill.files.json_records import MAX_DEPTH, MAX_DOCUMENT_BYTES
from evalmill.files.text import size_text
from evalmill.plugins import registry
from tests.support.needs import ROOT

PAGE = (ROOT / "docs" / "benchmarks.md").read_text()


def test_the_example_is_a_benchmark():
    [problem] = parse_benchmark("mine", re.search(r"```json\n(.*)", PAGE)[1]).problems
    assert decode_inputs(problem.plus_inputs) == [[("a", None)]]


def test_the_plugins_option_chooses_its_file(tmp_path, monkeypatch):
    plugins = (ROOT / "docs" / "plugins.md").read_text()
    names = {"__file__": str(tmp_path / "my_package.py")}
    exec(re.search(r"```python\n(.*?)```", plugins, re.DOTALL)[1], names)
    monkeypatch.setattr(registry, "names", lambda group: ["puzzles"])
    monkeypatch.setattr(registry, "load", lambda group, name: names[name])
    for release in ("v1", "v2"):
        line = re.search(r"```json\n(.*)", PAGE)[1].replace("Mine/0", release)
        (tmp_path / f"puzzles-{release}.jsonl").write_text(line)
    assert load_benchmark("puzzles").problems[0].task_id == "v2"
    assert load_benchmark("puzzles", options={"release": "v1"}).problems[0].task_id == "v1"


def test_each_tag_gives_the_value_beside_it():
    rows = re.findall(r"^\| `(\{.*)` \| `(.*)` \|$", PAGE, re.MULTILINE)
    assert rows
    for written, value in rows:
        assert repr(decode_inputs(written)) == repr(eval(value))


def test_the_limits_stated_are_the_limits_enforced():
    assert f"up to {size_text(MAX_BYTES)}" in PAGE
    grading = (ROOT / "docs" / "grading.md").read_text()
    sizes = map(size_text, (MAX_FILE_BYTES, MAX_SAMPLE_BYTES, MAX_DOCUMENT_BYTES))
    for limit in (*sizes, f"{MAX_SAMPLES:,}", f"{MAX_DEPTH} levels"):
        assert f"| {limit} |" in grading
