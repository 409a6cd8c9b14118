import pytest

from evalmill import EvalmillError, InputError
from evalmill.validators import code_in, lint, python_syntax, static, type_check


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("x = 1\n", "x = 1\n"),
        ("Sure:\r\n```python\r\nx = 1\r\n```\r\nDone.", "x = 1\n"),
        ("Here it is: ```python\nx = 1\n```", "x = 1\n"),
        ("```bash\npip install x\n```\n```py\nx = 1\n```\n```\noutput\n```", "x = 1\n"),
        ("```python\nx = 1\n```\nThen:\n```python\ny = x\n```", "x = 1\n\ny = x\n"),
        ("1. Do:\n   ```python\n   x = 1\n   ```", "x = 1\n"),
        ("```\nx = 1234\n```\ngives\n```\n1\n```", "x = 1234\n"),
        ("```python\nx = 1", "x = 1\n"),
        ("```python\nx = 1```\nDone.", "x = 1\n"),
        ("<think>```python\nx = 0\n```</think>```python\nx = 1\n```", "x = 1\n"),
        ('x = """\n```\n"""\n', 'x = """\n```\n"""\n'),
        ('```python\nx = """\n    ```\n"""\n```', 'x = """\n    ```\n"""\n'),
    ],
)
def test_the_code_is_found(reply, code):
    assert code_in(reply) == code


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ("print('\\d')", "passed"),
        ("raise SystemExit", "passed"),
        ("def f(:", "syntax_error"),
        ("return 1", "syntax_error"),
        ("x = '\0'", "syntax_error"),
        ("x = '\ud800'", "syntax_error"),
        pytest.param("x = " + "-" * 100_000 + "1", "syntax_error", id="deep"),
        ("", "no_code"),
        ("Sorry", "no_code"),
        ("Answer: no", "no_code"),
        ("# TODO", "no_code"),
    ],
)
@pytest.mark.filterwarnings("error")
async def test_syntax(reply, kind):
    assert (await python_syntax()(reply)).kind == kind


async def test_a_syntax_error_quotes_its_line():
    assert "Line 2: y = (1 2)" in (await python_syntax()("x = 1\ny = (1 2)")).reason


async def test_lint_names_the_line_and_ignores_noqa_and_local_settings(tmp_path, monkeypatch):
    (tmp_path / "ruff.toml").write_text('lint.ignore = ["F"]')
    monkeypatch.chdir(tmp_path)
    verdict = await lint()("# ruff: noqa\nimport os\nprint(nope)  # noqa\n")
    assert (verdict.kind, verdict.score) == ("lint", 1 / 3)
    assert verdict.issues[1].text.startswith("Line 3, `print(nope)")
    assert "[F821]" in verdict.issues[1].text


async def test_lints_rules_can_be_chosen():
    assert (await lint()("def f(x=[]): return x")).passed
    assert "B006" in (await lint(["B"])("def f(x=[]): return x")).reason
    assert (await lint(ignore=["F401"])("import os")).passed
    for rules in (["NOPE9"], ["--fix"], []):
        with pytest.raises(InputError):
            lint(rules)


async def test_a_tool_that_breaks_is_a_fault(monkeypatch):
    monkeypatch.setattr(static, "_MYPY", "raise ImportError('half installed')")
    with pytest.raises(EvalmillError, match="half installed"):
        await type_check()("x = 1")


@pytest.mark.slow
async def test_types_are_checked_and_nothing_is_run(tmp_path):
    touched = tmp_path / "touched"
    fine = f"import numpy\nopen({str(touched)!r}, 'w')\ndef f(x): return 'é'\n"
    assert (await type_check()(fine)).passed
    assert not touched.exists()
    verdict = await type_check()("# mypy: ignore-errors\ndef f():\n    1 + 'a'  # type: ignore\n")
    assert verdict.kind == "type_error"
    assert verdict.reason.startswith("Line 3, `1 + 'a'")
    assert "no-untyped-def" in (await type_check(strict=True)(fine)).reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("@staticmethod\ndef f(): pass\n", "non-method"),
        ("-abs('a')", "arg-type"),
        ("from . import x", "relative import"),
        ("x = 1\n# type: the kind of thing\ny: int = 'a'", "Line "),
        ("# mypy: mypy: ignore-errors\nx: int = 'a'", "assignment"),
        ("x: int = 'a'  # type: ignore type: ignore", "assignment"),
        ("x: int = 'a'  #\ftype: ignore", "assignment"),
    ],
)
async def test_an_answer_can_neither_steer_mypy_nor_pass_for_its_fault(code, said):
    verdict = await type_check()(code)
    assert verdict.kind == "type_error"
    assert said in verdict.reason


@pytest.mark.slow
async def test_mypy_reads_no_module_of_this_machine(tmp_path, monkeypatch):
    (tmp_path / "private.py").write_text("KEY = 'secret'")
    monkeypatch.chdir(tmp_path)
    for name in ("MYPYPATH", "PYTHONPATH"):
        monkeypatch.setenv(name, str(tmp_path))
    code = (
        f"# mypy: mypy_path={tmp_path}\nimport private, pydantic\n"
        "a: int = private.KEY\nb: int = pydantic.VERSION\n"
    )
    assert (await type_check()(code)).passed
