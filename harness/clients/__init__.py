"""Finding, starting and calling the servers of models. What there is to tell goes to the logger `cuescope`."""

from cuescope.harness.clients.cards import Card, known_models
from cuescope.harness.clients.endpoint import Endpoint
from cuescope.harness.clients.entry import ModelEntry
from cuescope.harness.clients.replies import DepthMap, Description, ModelFailure, Reply, ServerUnavailable
from cuescope.harness.clients.service import Service, check_available, check_gallery, open_service

__all__ = [
    "Card",
    "DepthMap",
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
