"""A copy of the repository to deploy from, so that no test touches an operator's own settings."""

import functools
import os
import re
import secrets
import shlex
import shutil
import subprocess
from pathlib import Path

from tests.support.needs import ROOT, need

_FOLDERS = ("sandbox", "harness", "scheduler", "workers", "cli", "requirements", "dashboards")
_FILES = (".dockerignore", "pyproject.toml", "README.md", "LICENSE")
_OWN = ("__pycache__", "*.whl", "*.deb", "*.env", "config", "endpoints.toml", "*.override.yaml")
_OLDEST_COMPOSE = (2, 24)


@functools.cache
def _compose():
    folders = os.get_exec_path()
    for command in (["docker", "compose"], *([Path(each, "docker-compose")] for each in folders)):
        if shutil.which(command[0]):
            done = subprocess.run([*command, "version", "--short"], capture_output=True, text=True)
            # conda-forge's build calls itself "dev".
            version = tuple(map(int, re.findall(r"\d+", done.stdout))) or _OLDEST_COMPOSE
            if done.returncode == 0 and version >= _OLDEST_COMPOSE:
                return command
    return None


class Checkout:
    """`folder` is its deploy/. Without `source` it cannot build images.

    It is as if cloned and used under `umask 077`, which leaves the containers' users the least.
    """

    def __init__(self, root, *, source=False):
        for name in ("deploy", *(_FOLDERS if source else ())):
            shutil.copytree(ROOT / name, root / name, ignore=shutil.ignore_patterns(*_OWN))
        for name in _FILES:
            shutil.copy(ROOT / name, root)
        for path in root.rglob("*"):
            path.chmod(path.stat().st_mode & 0o700)
        self.folder = root / "deploy"
        self.project = f"evalmill-test-{secrets.token_hex(4)}"

    def run(self, *words, check=True, env=None):
        # A variable of the shell's would win over .env.
        names = set(re.findall(r"[A-Z_]{4,}", "".join(map(Path.read_text, self._yaml_files()))))
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in names and not name.startswith("COMPOSE_")
        }
        done = subprocess.run(
            list(map(str, words)),
            cwd=self.folder,
            env=inherited | (env or {}),
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
            umask=0o077,
        )
        assert not (check and done.returncode), done.stdout[-4000:] + done.stderr[-4000:]
        return done

    def compose(self, *words, check=True):
        need(_compose(), "Docker Compose 2.24 or newer")
        return self.run(*_compose(), "--project-name", self.project, *words, check=check)

    def shell(self, script):
        """Run lines from the manual, in which `docker compose` means this project's."""
        ours = shlex.join([*map(str, _compose()), "--project-name", self.project])
        return self.run("bash", "-ec", script.replace("docker compose", ours))

    def set(self, **settings):
        with (self.folder / ".env").open("a") as file:
            file.writelines(f"{name}={value}\n" for name, value in settings.items())

    @property
    def settings(self):
        return dict(re.findall(r"^(\w+)=(.*)", (self.folder / ".env").read_text(), re.MULTILINE))

    def _yaml_files(self):
        return self.folder.glob("*.yaml")
