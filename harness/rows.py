"""What became of one mesh, in a study or under `harness score`: its status, its scores, and who is to blame."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from cuescope.base.digest import FileChangedError
from cuescope.scene.errors import InputError, MeshError, PrerequisiteError, StorageError

OK = "ok"
PENDING = "pending"  # not done yet: the run was stopped, a server was down, a file changed, or the disk was full
MODEL_FAILURES = ("model_error", "timeout", "crashed", "out_of_memory", "invalid_mesh")
OTHER_FAILURES = ("object_error", "cue_error", "score_error")  # no fault of the model

Scores = Sequence[float | None]  # in the order of the columns


class Reference(NamedTuple):
    """Scores against another object's truth, or of another object's mesh."""

    partner: str
    status: str
    values: Scores | None


class Row(NamedTuple):
    status: str
    error: str | None = None
    values: Scores | None = None
    transform: str | None = None
    input_change: float | None = None
    image: str | None = None
    received: str | None = None
    mesh: str | None = None
    chance: Sequence[Reference] = ()
    contributors: Sequence[Reference] = ()


class RowFailedError(Exception):
    """Ends a row with a status. Failures are never cached, so the next run tries again."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(status, message)
        self.status, self.message = status, message


class RowPendingError(Exception):
    """Leaves a row to a later run, with the reason. Nobody is blamed."""


@contextmanager
def blaming(status: str, bad_mesh: str | None = None) -> Iterator[None]:
    """An error in the block fails the row with `status`, or with `bad_mesh` if a mesh is unusable."""
    try:
        yield
    except Exception as error:
        raise as_failure(error, status, bad_mesh) from error


def as_failure(error: Exception, status: str, bad_mesh: str | None = None) -> RowFailedError:
    """Raises, in place of returning, what is a failure already or is no fault of this row."""
    if isinstance(error, FileChangedError):
        return RowFailedError(PENDING, str(error))
    if isinstance(error, RowFailedError | StorageError | PrerequisiteError):
        raise error
    if isinstance(error, ImportError):  # every row would fail alike
        raise PrerequisiteError(f"a worker cannot import a package: {error}") from error
    if isinstance(error, MemoryError):
        return RowFailedError("score_error", "the worker ran out of memory")
    if isinstance(error, InputError):
        return RowFailedError(bad_mesh if bad_mesh and isinstance(error, MeshError) else status, str(error))
    return RowFailedError(status, f"{type(error).__name__}: {error}")
