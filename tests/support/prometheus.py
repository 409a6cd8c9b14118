"""Asking a running Prometheus."""

import math
import time
from contextlib import suppress

import httpx

from tests.support.cluster import until


class Prometheus:
    def __init__(self, url):
        self._http = httpx.Client(base_url=f"{url}/api/v1", trust_env=False, timeout=60)
        self._ready_url = f"{url}/-/ready"

    def is_ready(self):
        with suppress(httpx.HTTPError):
            return self._http.get(self._ready_url).is_success

    def ask(self, path, **params):
        answer = self._http.get(path, params=params)
        assert answer.is_success, (params, answer.text)
        return answer.json()["data"]

    def values(self, query, at=None):
        """By the values of each series' labels, joined by spaces in the order of their names."""
        found = self.ask("query", query=query, time=at or time.time())["result"]
        return {" ".join(each["metric"].values()): float(each["value"][1]) for each in found}

    def value(self, query, at=None):
        values = self.values(query, at).values()
        return sum(values) if values else None

    def points(self, query, start, end):
        """All that a graph of the query would draw."""
        found = self.ask("query_range", query=query, start=start, end=end, step=1)["result"]
        points = (float(value) for each in found for _, value in each["values"])
        return [point for point in points if not math.isnan(point)]

    def next_scrape(self):
        """Wait for a scrape of the scheduler that begins after now, and return a time past it."""
        now = time.time()
        until(lambda: (self.value("timestamp(evalmill_workers)") or 0) > now + 0.1, "a scrape")
        return time.time()
