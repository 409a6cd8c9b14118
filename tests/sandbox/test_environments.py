"""The names of environments, which sweep files store."""

import pytest

from evalmill_sandbox import SandboxError
from evalmill_sandbox.environments import (
    ENVIRONMENTS,
    RECIPES,
    environment_for,
    environment_named,
    pins_in,
    requirements_of,
)


@pytest.mark.parametrize(
    ("requirements", "name"),
    [
        ([], "python"),
        (["PyTest"], "pytest"),
        (["pytest==8.2.0"], "python+pytest==8.2.0"),
        (["pytest", " Pandas == 2.2.3", "pytest"], "python+pandas==2.2.3 pytest"),
        (["Flask_Login[b, A] >=0.6, <1"], "python+flask-login[a,b]<1,>=0.6"),
        (["torch==2.5.1+cpu"], "python+torch==2.5.1+cpu"),
    ],
)
def test_requirements_have_one_name_that_gives_them_back(requirements, name):
    assert environment_for(requirements) == name
    assert environment_named(name).name == name
    if name not in ENVIRONMENTS:
        assert environment_for(requirements_of(name)) == name


def test_a_built_in_environment_asks_for_nothing_that_an_operator_must_allow():
    assert {requirements_of(name) for name in ENVIRONMENTS} == {()}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a @ https://example.invalid/a.whl",
        "./a",
        "a-1.0-py3-none-any.whl",
        "a.tar.gz",
        "--index-url=x",
        "-e a",
        "a; os_name == 'posix'",
        "a\nb",
        "a b",
        "a===/etc/passwd",
        "a=1",
        3,
    ],
)
def test_only_a_name_with_extras_and_versions_is_a_requirement(text):
    with pytest.raises(ValueError, match="no URL, path, option or marker"):
        environment_for(["pandas", text])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cobol", "only python, pytest, bigcodebench"),
        ("python+", "only python"),
        ("python+--no-index", "no URL, path, option"),
        ("python+b A", r"Write it as 'python\+a b'"),
    ],
)
def test_an_unknown_name_is_refused(name, words):
    with pytest.raises(SandboxError, match=words):
        environment_named(name)


def test_bigcodebenchs_pins_are_exact_and_hold_what_its_recipe_asks_for():
    pins = pins_in(RECIPES / "bigcodebench.txt")
    versions = dict(pin.split("==") for pin in pins)
    assert requirements_of(environment_for(pins)) == tuple(sorted(pins))
    for name, version in (pin.split("==") for pin in pins_in(RECIPES / "bigcodebench.in")):
        assert versions[name] in (version, f"{version}.0")
