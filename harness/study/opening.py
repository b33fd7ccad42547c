"""From a path to a plan. The path is a study file, or the lock file of a run to repeat."""

from pathlib import Path
from typing import NamedTuple

from cuescope.harness.lock import Lock, read_lock
from cuescope.harness.study.document import Document, read_document
from cuescope.harness.study.plan import Plan, make_plan
from cuescope.harness.study.validation import locate_paths, validate_study


class Opened(NamedTuple):
    plan: Plan
    repeats: Lock | None


def open_study(path: Path, *, for_images: bool = False) -> Opened:
    """`for_images` leaves out the models, whose files need not exist yet."""
    document = read_document(path)
    if isinstance(document.content, dict) and "protocol_hash" in document.content:
        lock = read_lock(path)
        return Opened(plan_of_lock(lock, for_images=for_images), lock)
    return Opened(_plan(document, for_images), None)


def plan_of_lock(lock: Lock, *, for_images: bool = False) -> Plan:
    return _plan(Document(Path(lock.study_file), lock.study), for_images)


def _plan(document: Document, for_images: bool) -> Plan:
    study = validate_study(document)
    if for_images:
        study = study.model_copy(
            update={"models": [], "ceiling": [], "refine": None, "metrics": ["geometry"], "precision": None}
        )
    elif not study.models and not study.ceiling:
        raise document.error(("models",), "name at least one model.")
    return make_plan(locate_paths(study, document), document)
