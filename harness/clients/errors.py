"""The two ways in which a request can come to nothing."""

from typing import Literal

FailureKind = Literal["model_error", "timeout", "crashed", "out_of_memory", "invalid_mesh"]


class ModelFailure(Exception):
    """The model was given the input, and failed on it."""

    def __init__(self, kind: FailureKind, message: str) -> None:
        super().__init__(kind, message)
        self.kind, self.message = kind, message

    def __str__(self) -> str:
        return self.message


class ServerUnavailable(Exception):
    """The server is down, cannot load its model, or has become another model. The work is still to be done."""
