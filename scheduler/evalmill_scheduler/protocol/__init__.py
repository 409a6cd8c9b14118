"""What the scheduler and its workers share: Redis, Celery, messages and endpoints."""
