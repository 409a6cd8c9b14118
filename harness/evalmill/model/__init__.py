"""Models behind an OpenAI-compatible API."""

from evalmill.model.agent import ModelAgent
from evalmill.model.faults import RequestRefused, TransportFault

__all__ = ["ModelAgent", "RequestRefused", "TransportFault"]
