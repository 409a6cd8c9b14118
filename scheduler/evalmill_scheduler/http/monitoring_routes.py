"""The routes for Prometheus and health checks."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from evalmill_scheduler.dispatch.scheduler import Scheduler
from evalmill_scheduler.http.metrics import scheduler_registry


def monitoring_routes(scheduler: Scheduler) -> APIRouter:
    routes, registry = APIRouter(tags=["monitoring"]), scheduler_registry(scheduler)

    @routes.get("/health")
    def health(response: Response) -> list[str]:
        """The causes that keep every sweep from moving. The status is 503 if there are any."""
        with scheduler.lock:
            response.status_code = 503 if scheduler.troubles else 200
            return list(scheduler.troubles)

    @routes.get("/metrics", response_class=Response)
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @routes.get("/targets")
    def targets() -> list[dict[str, list[str] | dict[str, str]]]:
        """The workers, for Prometheus's HTTP service discovery."""
        with scheduler.lock:
            scraped = [worker for worker in scheduler.roster.admitted if worker.metrics]
        return [{"targets": [address], "labels": {}} for address in {w.metrics for w in scraped}]

    return routes
