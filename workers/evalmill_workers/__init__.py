"""Celery workers: they drive runs through the graph, and stream results to the scheduler."""
