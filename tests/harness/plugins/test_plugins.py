import sys

import pytest

from evalmill import InputError
from evalmill.assembly import check_agent
from evalmill.plugins import registry


@pytest.fixture
def install(tmp_path, monkeypatch):
    def forget():
        registry.load.cache_clear()
        registry._registered.cache_clear()

    def install(package, source, name="mine"):
        (tmp_path / f"{package}.py").write_text(source)
        (info := tmp_path / f"{package}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[evalmill.agents]\n{name} = {package}:make\n")
        monkeypatch.syspath_prepend(tmp_path)
        forget()

    yield install
    forget()
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


@pytest.mark.parametrize(
    ("source", "part", "message"),
    [
        ("import not_installed", "mine", "could not be loaded: ModuleNotFoundError"),
        ("def make(model): ...", "mine", "returned NoneType"),
        ("def make(model): return model", "mein", "Did you mean 'mine'"),
        ("def make(model, n: int): return model", "mine", "needs an option"),
        ("def make(model, n: int): return model", {"name": "mine", "n": "x"}, "wrong `n`"),
        ("def make(model): return {}['key']", "mine", "KeyError"),
    ],
)
def test_a_broken_plugin_is_named(install, source, part, message):
    install("some_plugin", source)
    with pytest.raises(InputError, match=message):
        check_agent(part)


def test_a_name_that_two_packages_register_is_refused(install):
    install("one_plugin", "def make(model): return model")
    check_agent("mine")
    install("other_plugin", "def make(model): return model")
    with pytest.raises(InputError, match="more than once"):
        check_agent("mine")


@pytest.mark.parametrize(
    ("parameter", "wanted"),
    [
        ("toolbox", "Toolbox"),
        ("toolbox: 'Toolbox | None' = None", "Toolbox"),
        ("toolbox='search'", "str"),
    ],
)
def test_an_agents_option_may_be_called_toolbox(install, parameter, wanted):
    body = f"assert type(toolbox).__name__ == {wanted!r}; return model"
    install("some_plugin", f"def make(model, {parameter}): {body}")
    check_agent("mine")
