"""A tracker's own words may quote its address or its key."""

import base64
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, unquote

_OF_A_TRACKER = ("MLFLOW_", "WANDB_", "DATABRICKS_", "AWS_")
_SECRET_NAME = re.compile("KEY|TOKEN|PASSWORD|SECRET")
_USER_IN_URL = re.compile(r"(?<=://)\S*@")
_QUERY = re.compile(r"\?[\w-]+=[^\s'\")]*")
_SHORTEST = 4


def without_secrets(text: str, env: Mapping[str, str]) -> str:
    spellings = {form for each in _secrets(env) for form in (each, quote(each), unquote(each))}
    for secret in sorted(spellings, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, "***")
    return _QUERY.sub("?***", _USER_IN_URL.sub("***@", text))


def _secrets(env: Mapping[str, str]) -> Iterator[str]:
    logins = [f"{env.get('MLFLOW_TRACKING_USERNAME')}:{env.get('MLFLOW_TRACKING_PASSWORD')}"]
    logins.append(f"api:{env.get('WANDB_API_KEY')}")
    for name, value in env.items():
        if name.startswith(_OF_A_TRACKER) or name.upper().endswith("_PROXY"):
            yield from [value.strip()] * bool(_SECRET_NAME.search(name))
            for login in (each[:-1] for each in _USER_IN_URL.findall(value)):
                logins.append(unquote(login))
                yield login.partition(":")[2] or login
    # As in a header, which a server or a proxy may echo.
    yield from (base64.b64encode(each.encode(errors="replace")).decode() for each in logins)
