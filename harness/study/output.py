"""A run's folder: one run at a time, and never over somebody's other results."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from cuescope.base.storage import PARTIAL_SUFFIX
from cuescope.harness.lock import LOCK_NAME, Lock, differences, read_lock
from cuescope.scene.errors import InputError

LOGS_NAME = "logs"
_CLAIM_NAME = ".running"


@contextmanager
def claimed(folder: Path, marker: str) -> Iterator[None]:
    """Holds a folder that is new, empty, or ours as shown by a file called `marker`."""
    with ExitStack() as stack:
        try:
            if folder.exists() and not (folder / marker).is_file():
                # Hidden files are ours or the desktop's, and servers log before the marker is written.
                names = (path.name for path in folder.iterdir())
                others = sorted(name for name in names if not name.startswith(".") and name != LOGS_NAME)
                if others:
                    raise InputError(f"{folder} holds other files, such as {others[0]}. Name a new folder with --out.")
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / _CLAIM_NAME, timeout=0))
        except Timeout:
            raise InputError(f"another run is writing to {folder}. Wait for it, or use another --out.") from None
        except OSError as error:
            raise InputError(f"the output folder {folder} cannot be used: {error.strerror}.") from error
        for leftover in folder.glob(f".*{PARTIAL_SUFFIX}"):
            leftover.unlink()
        yield


def check_same_study(folder: Path, new: Lock) -> None:
    """A study may grow, and its own file may drop rows, which stay in the cache. Other settings make another study."""
    if not (folder / LOCK_NAME).is_file():
        return
    old = read_lock(folder / LOCK_NAME)
    found = differences(_chosen_settings(old), _chosen_settings(new))
    lost, kept = _contents(old) - _contents(new), _contents(old) & _contents(new)
    shares_rows = {"object", "model"} <= {kind for kind, _ in kept}
    if old.study_file != new.study_file or not shares_rows:
        found += [f"it has the {kind} {name!r}" for kind, name in sorted(lost)]
    if old.study_file != new.study_file:
        identities = {model.name: (model.identity, model.options) for model in new.models}
        changed = (
            each for each in old.models if identities.get(each.name) not in (None, (each.identity, each.options))
        )
        found += [f"its model {model.name!r} is another version" for model in changed]
    if found:
        raise InputError(
            f"{folder} holds another study, from {old.study_file} ({'; '.join(found[:3])}). "
            "Name a new folder with --out, or replace those results with --overwrite."
        )


def _chosen_settings(lock: Lock) -> dict[str, object]:
    """Without what follows from files' contents or from an upgrade."""
    derived = ("lighting", "textures", "styles", "versions", "views", "seeds")
    return {key: value for key, value in lock.settings.items() if key not in derived}


def _contents(lock: Lock) -> set[tuple[str, str]]:
    return {
        *(("object", f"{dataset.name}/{name}") for dataset in lock.datasets for name in dataset.objects),
        *(("model", model.name) for model in lock.models),
        *(("condition", condition.name) for condition in lock.conditions),
        *(("group of scores", column.group) for column in lock.columns),
        *((key[:-1], str(number)) for key in ("views", "seeds") for number in range(lock.settings[key])),
    }
