import gzip

import pytest
from pydantic import ValidationError

from evalmill.errors import InputError
from evalmill_scheduler.spec import Submission, read_submission, resolve, selection
from tests.support.sweep_text import TOP, benchmark_text, model

SWEEP = TOP + model(more='system = """Sé breve.\nVery."""')


def read(tmp_path, content):
    path = tmp_path / "my sweep.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_submission(path)


def test_a_sweep_is_named_after_its_file_by_default(tmp_path):
    assert resolve(read(tmp_path, SWEEP)).name == "my sweep"
    assert resolve(read(tmp_path, f"name = 'n'\n{SWEEP}")).name == "n"


def test_a_name_may_be_in_any_script(tmp_path):
    name = "نیم\u200cفاصله\xa0👩\u200d💻"
    assert resolve(read(tmp_path, f"name = '{name}'\n{SWEEP}")).name == name


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_on_windows_is_the_same_sweep(tmp_path, encoding):
    assert read(tmp_path, SWEEP.replace("\n", "\r\n").encode(encoding)) == read(tmp_path, SWEEP)


def test_benchmark_files_are_found_beside_the_sweep_and_travel_with_it(tmp_path):
    file = tmp_path / "sets" / "mine.jsonl.gz"
    file.parent.mkdir()
    file.write_bytes(gzip.compress(benchmark_text("Mine", 3).encode()))
    body = read(tmp_path, f"benchmark = ['starter', 'sets/mine.jsonl.gz']\n{model()}")
    file.unlink()
    received = Submission.model_validate_json(body.model_dump_json())
    assert list(received.benchmarks) == ["sets/mine.jsonl.gz"]
    cell = resolve(received).cells[1]
    assert (cell.benchmark.name, len(cell.problems)) == ("mine", 3)


def test_a_bare_name_is_left_for_the_cluster_to_know(tmp_path):
    assert read(tmp_path, f"benchmark = 'their-plugin'\n{model()}").benchmarks == {}


def test_the_uploads_together_have_a_limit(tmp_path, monkeypatch):
    text = benchmark_text("Mine", 1)
    monkeypatch.setattr(selection, "MAX_UPLOAD_BYTES", len(text) + 1)
    for name in "ab":
        (tmp_path / name).write_text(text)
    assert read(tmp_path, f"benchmark = 'a'\n{model()}").benchmarks == {"a": text}
    with pytest.raises(InputError, match="MiB together"):
        resolve(read(tmp_path, f"benchmark = ['a', 'b']\n{model()}"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "has no benchmark"),
        (f"benchmark = 'gone.jsonl'\n{model()}", "gone.jsonl does not exist"),
        ("samples = 1\nname = “a”", "line 2, column 8). Use straight quotes"),
        ("name = llama", 'Put text in "quotes"'),
        (f"```toml\n{SWEEP}```", "Markdown fence"),
        ("name: llama", "not key: value"),
        ("fresh = True", "lower case"),
        ("top_p = 0,5", "as 0.5"),
        ('benchmark = "C:\\Users\\me.jsonl"', "backslash"),
        ("seed = 1\nseed = 2\n", "given twice"),
        (model() + model(), "write [[model]] above each"),
        ("#" * 2**18 + "\n", "larger than the limit of 256 KiB"),
        ("a = " + "[" * 50_000, "more than 32 levels"),
        ("a." * 100_000 + "a = 1", "more than 32 levels"),
        ("seed = " + "9" * 5000, "thousands of digits"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_fix(tmp_path, content, words):
    with pytest.raises(InputError) as caught:
        read(tmp_path, content)
    assert words in str(caught.value)
    assert str(tmp_path) in str(caught.value)


@pytest.mark.parametrize("line", ["api_key = 'sk-hunter2'", "api_key = sk-hunter2"])
def test_a_secret_never_leaves_the_file(tmp_path, line):
    with pytest.raises(InputError) as caught:
        read(tmp_path, SWEEP + line)
    assert "hunter2" not in str(caught.value)


def test_a_request_has_no_other_fields():
    with pytest.raises(ValidationError, match="benchmark"):
        Submission(sweep={}, benchmark={})
