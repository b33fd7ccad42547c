"""Finding, starting and calling the servers of models."""

from cuescope.harness.clients.cards import Card, known_models
from cuescope.harness.clients.client import Endpoint
from cuescope.harness.clients.entry import ModelEntry
from cuescope.harness.clients.errors import ModelFailure, ServerUnavailable
from cuescope.harness.clients.replies import DepthView, Description, Reply
from cuescope.harness.clients.service import Service, check_available, check_gallery, open_service

__all__ = [
    "Card",
    "DepthView",
    "Description",
    "Endpoint",
    "ModelEntry",
    "ModelFailure",
    "Reply",
    "ServerUnavailable",
    "Service",
    "check_available",
    "check_gallery",
    "known_models",
    "open_service",
]
