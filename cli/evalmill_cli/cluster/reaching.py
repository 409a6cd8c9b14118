"""A service's first look at Redis."""

import logging

from evalmill.errors import InputError
from evalmill_cli.redis_check import inspect_redis

log = logging.getLogger(__name__)


def check_cluster_redis(url: str) -> None:
    """A wrong address or password is told at once. Later outages are waited out."""
    finding = inspect_redis(url)
    if finding.status == "failed":
        raise InputError(finding.detail)
    if finding.status == "warning":
        log.warning("%s", finding.detail)
