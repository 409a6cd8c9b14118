"""What `run` and `doctor` check before any work: Redis, and the servers of a sweep's models."""

from evalmill_cli.checks.redis_check import inspect_redis
from evalmill_cli.checks.servers import inspect_servers
from evalmill_scheduler.spec import Sweep


def check_redis(url: str) -> None:
    inspect_redis(url).enforce()


def check_servers(sweep: Sweep) -> None:
    """Asks each server for its list of models, and generates nothing."""
    for finding in inspect_servers(sweep):
        finding.enforce()
