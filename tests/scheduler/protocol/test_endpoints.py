import pytest

from evalmill.errors import InputError
from evalmill.settings import ServerRef
from evalmill_scheduler.protocol.endpoints import read_endpoints

GPU = '[[endpoint]]\nname = "gpu"\nurls = ["http://a:8000/v1", "http://b:8000/v1"]\n'


def read(folder, text):
    (folder / "endpoints.toml").write_text(text)
    return read_endpoints(folder / "endpoints.toml")


def test_an_endpoint_is_found_by_its_name_or_a_replica(tmp_path, monkeypatch):
    monkeypatch.setenv("GPU_KEY", "sk-secret")
    endpoints = read(tmp_path, GPU + 'key_env = "GPU_KEY"\nrequests_per_minute = 60')
    found = endpoints.find(ServerRef(endpoint="gpu"))
    assert found is endpoints.find(ServerRef(url="http://b:8000/v1"))
    assert (found.key, "sk-secret" in repr(found)) == ("sk-secret", False)
    with pytest.raises(InputError, match="not a registered"):
        endpoints.find(ServerRef(url="http://b:8000/v1/../admin"))


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("", r"\[\[endpoint\]\]"),
        (GPU + "max_concurent = 3", "max_concurrent"),
        (GPU + "max_concurrent = 0", "max_concurrent"),
        (GPU + "key = sk-secret", "not valid TOML"),
        (GPU + 'key = ["sk-secret"]', "key in"),
        (GPU + 'key_env = "sk-secret"', "name of a variable"),
        (GPU.replace("//a", "//user:sk-secret@a"), "no user name"),
        (GPU + GPU, "twice"),
    ],
)
def test_a_bad_file_is_explained_without_its_secrets(tmp_path, text, told):
    with pytest.raises(InputError, match=told) as caught:
        read(tmp_path, text)
    assert "sk-secret" not in str(caught.value)
