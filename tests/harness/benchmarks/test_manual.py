import re
import tomllib

import pytest

from evalmill.benchmarks import load_benchmark, parse_benchmark
from evalmill.benchmarks.inputs import decode_inputs
from evalmill.benchmarks.published import PUBLISHED
from evalmill.benchmarks.reading import MAX_BYTES, MAX_LINE_BYTES
from evalmill.benchmarks.samples import MAX_FILE_BYTES, MAX_SAMPLE_BYTES, MAX_SAMPLES
from evalmill.benchmarks.tiers import MAX_TEST_BYTES
from evalmill.files.json_records import MAX_DEPTH, MAX_DOCUMENT_BYTES
from evalmill.files.text import size_text
from evalmill.plugins import registry
from evalmill.plugins.parts import checked_options
from tests.support.needs import ROOT, shared_file
from tests.support.sweep_text import sweep_of

PAGE = (ROOT / "docs" / "own-benchmark.md").read_text()
EXAMPLES = re.findall(r"```json\n(.*\n)", PAGE)


def test_the_examples_are_a_benchmark():
    benchmark = parse_benchmark("mine", "".join(EXAMPLES))
    assert [each.kind for each in benchmark.problems] == ["suite", "suite", "stdio", "calls"]
    assert (benchmark.environment, benchmark.notes) == ("pytest", ())
    assert decode_inputs(benchmark.problems[-1].plus_inputs) == [[("a", None)]]


@pytest.mark.parametrize("page", ["livecodebench", "bigcodebench", "humaneval-mbpp", "apps"])
def test_each_benchmarks_sweep_is_valid(page):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    sweep = re.search(r"```toml\n(.*?)```", text, re.DOTALL)[1]
    for item in tomllib.loads(sweep)["benchmark"]:
        options = {"name": item} if isinstance(item, str) else item
        published = PUBLISHED[options.pop("name")]
        assert published.plan(**checked_options(published.plan, options, page, 0)).files
        assert published.variable in (ROOT / "docs" / "benchmarks.md").read_text()
    assert sweep_of(re.sub(r"(?m)^benchmark = .*", 'benchmark = "starter"', sweep)).cells


def test_the_sweep_of_two_languages_has_a_cell_for_each(monkeypatch):
    for name, file in (("multipl-e", "humaneval-go"), ("humanevalpack", "go")):
        folder = shared_file(f"data/{name}/{file}.jsonl.gz").parent
        monkeypatch.setenv(PUBLISHED[name].variable, str(folder))
    page = (ROOT / "docs" / "multipl-e.md").read_text()
    assert len(sweep_of(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1]).cells) == 4


def test_the_plugins_option_chooses_its_file(tmp_path, monkeypatch):
    plugins = (ROOT / "docs" / "plugins.md").read_text()
    names = {"__file__": str(tmp_path / "my_package.py")}
    exec(re.search(r"```python\n(.*?)```", plugins, re.DOTALL)[1], names)
    monkeypatch.setattr(registry, "names", lambda group: ["puzzles"])
    monkeypatch.setattr(registry, "load", lambda group, name: names[name])
    for release in ("v1", "v2"):
        line = EXAMPLES[-1].replace("Mine/0", release)
        (tmp_path / f"puzzles-{release}.jsonl").write_text(line)
    assert load_benchmark("puzzles").problems[0].task_id == "v2"
    assert load_benchmark("puzzles", options={"release": "v1"}).problems[0].task_id == "v1"


def test_each_tag_gives_the_value_beside_it():
    rows = re.findall(r"^\| `(\{.*)` \| `(.*)` \|$", PAGE, re.MULTILINE)
    assert rows
    for written, value in rows:
        assert repr(decode_inputs(written)) == repr(eval(value))


def test_the_limits_stated_are_the_limits_enforced():
    for limit in (MAX_BYTES, MAX_LINE_BYTES, MAX_TEST_BYTES):
        assert f"| {size_text(limit)} |" in (ROOT / "docs" / "benchmarks.md").read_text()
    grading = (ROOT / "docs" / "grading.md").read_text()
    sizes = map(size_text, (MAX_FILE_BYTES, MAX_SAMPLE_BYTES, MAX_DOCUMENT_BYTES))
    for limit in (*sizes, f"{MAX_SAMPLES:,}", f"{MAX_DEPTH} levels"):
        assert f"| {limit} |" in grading
