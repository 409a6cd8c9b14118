import gzip
import json
from itertools import chain, repeat

import pytest

from evalmill.errors import InputError
from evalmill.files import json_records
from evalmill.files.json_records import MAX_DEPTH, read_records
from evalmill.files.text import MAX_GAP, read_lines, read_text

TEXT = '{"a": "é\u2028"}\n{"a": 2}\n'
FIELDS = [{"a": 1}, {"a": [2]}]


@pytest.fixture
def read(tmp_path):
    def read(content, max_bytes=10_000):
        (tmp_path / "f").write_bytes(content)
        return read_text(tmp_path / "f", what="test file", max_bytes=max_bytes)

    return read


def records(text):
    return list(read_records(text.splitlines(keepends=True), "test file"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_text_is_the_same_however_it_was_saved(read, encoding, line_end, pack):
    assert read(pack(TEXT.replace("\n", line_end).encode(encoding))) == TEXT


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\né\n".encode("cp1252"), "line 2: byte 0xE9 is not valid UTF-8"),
        (gzip.compress(b"abc\n" * 100)[:-6], "incomplete gzip"),
        (b"PK\x03\x04...", "zip archive"),
        ("ab".encode("utf-16") + b"c", "not valid UTF-16"),
        (b"a" * 10_001, "larger than the limit of 9.766 KiB"),
        (gzip.compress(b"a\n" * 1_000_000), "larger than the limit"),
    ],
    ids=["code page", "cut gzip", "zip", "cut utf-16", "large", "large once unpacked"],
)
def test_what_is_not_readable_text_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_missing_file_and_a_folder_are_told_apart(tmp_path):
    for path, message in ((tmp_path / "none", "does not exist"), (tmp_path, "is a folder")):
        with pytest.raises(InputError, match=message):
            read_text(path, what="test file", max_bytes=10)


def test_a_long_line_is_named(tmp_path):
    (tmp_path / "f").write_text("123\n12345\n")
    with pytest.raises(InputError, match="line 2: it is longer than the limit of 4 bytes"):
        list(read_lines(tmp_path / "f", what="test file", max_bytes=100, max_line_bytes=4))


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('{"a": 1}\n{"a": [2]}', [1, 2]),
        ('\n {"a": 1} \n\n\ufeff{"a": [2]},\n\x1a', [2, 4]),
        ('{"a": 1}{"a": [2]}\n', [1, 1]),
        (json.dumps(FIELDS), [1, 1]),
        (json.dumps(FIELDS, indent=2), [2, 5]),
        ("\n".join(json.dumps(each, indent=2) for each in FIELDS), [1, 4]),
    ],
)
def test_records_keep_their_line_in_any_layout(text, lines):
    assert [(each.line, each.fields) for each in records(text)] == [
        *zip(lines, FIELDS, strict=True)
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a": ', "not valid JSON"),
        ("{'a': 1}", "not valid JSON"),
        ("[1]", "expected a JSON object"),
        ('{"a": ' + "1" * 5000 + "}", "a number has more than"),
        ('{"a": ' + "[" * MAX_DEPTH + "]" * MAX_DEPTH + "}", "nested more than"),
        ('{"a": ' + "[" * 100_000, "nested more than"),
    ],
    ids=["cut", "python", "list", "number", "deep", "bottomless"],
)
def test_a_bad_line_is_named_by_its_number(line, message):
    with pytest.raises(InputError, match=f"line 3: {message}"):
        records("{}\n\n" + line)


def test_nesting_is_allowed_up_to_the_limit_and_not_counted_in_strings():
    deep = "[" * (MAX_DEPTH - 1) + "]" * (MAX_DEPTH - 1)
    assert records(f'{{"a": {deep}, "b": "{"[" * 500}"}}')[0].fields["b"] == "[" * 500


@pytest.mark.parametrize("start", ["", '{"a": 1}\n', "[\n"], ids=["first", "later", "in an array"])
@pytest.mark.parametrize("blank", ["\n", " \t\n", "\ufeff,\n", " " * 100_000 + "\n"], ids="nwpl")
def test_endless_blank_lines_are_refused(monkeypatch, start, blank):
    monkeypatch.setattr(json_records, "MAX_BLANK_BYTES", 1000)
    lines = chain([start], repeat(blank, 1100), iter(lambda: pytest.fail("read on"), None))
    with pytest.raises(InputError, match=r"test file, line \d+: the blank lines .* remove them"):
        list(read_records(lines, "test file"))


def test_blank_lines_are_refused_between_records_too_unless_they_only_space_them(monkeypatch):
    monkeypatch.setattr(json_records, "MAX_BLANK_BYTES", 1000)
    assert records("{}\n\n    \n" * 1000)[-1].line == 2998
    with pytest.raises(InputError, match="the blank lines"):
        records(("{}" + "\n" * 100) * 20)


def test_a_text_is_refused_for_one_huge_gap_but_not_for_many_small_ones(read):
    gaps = (b" " * (MAX_GAP // 4) + b"a") * 6
    assert len(read(gaps, 1 << 30)) == len(gaps)
    with pytest.raises(InputError, match="16 MiB of white space"):
        read(gzip.compress(b"\n" * (2 * MAX_GAP), 1)[:-8], 1 << 30)


def test_a_bad_byte_far_into_a_text_has_its_line(read):
    with pytest.raises(InputError, match="line 1500001: byte 0xE9"):
        read(b"a\n" * 1_500_000 + b"\xe9\n", 1 << 30)
