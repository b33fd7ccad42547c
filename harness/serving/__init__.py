"""Finding, starting and calling the servers of models."""

from cuescope.harness.serving.cards import Card, known_models
from cuescope.harness.serving.client import Endpoint
from cuescope.harness.serving.entry import ModelEntry
from cuescope.harness.serving.errors import ModelFailure, ServerUnavailable
from cuescope.harness.serving.replies import DepthView, Description, Reply
from cuescope.harness.serving.service import Service, check_available, check_gallery, open_service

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
