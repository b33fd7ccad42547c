"""A run's folder: its tables, how to read and write them, and who may."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout

from cuescope.base.digest import digest_bytes
from cuescope.base.storage import discard, remove_leftovers, replacing
from cuescope.base.text import read_text
from cuescope.harness.lock import LOCK_NAME, RUN_FORMAT, Lock, read_lock
from cuescope.scene.errors import InputError

ORIGINAL = "original"
CEILING = "ceiling"
LOGS_NAME = "logs"
REPORT_NAME = "report"
EARLIER_NAME = "earlier"
EFFECTS_NAME, WORK_NAME, STRAYS_NAME = "effects.csv", "work.csv", "strays.csv"
_CLAIM_NAME = ".running"
_SAVED_NAME = ".saved"  # holds a whole set of files that are on their way into the folder

KEYS = pl.Schema(
    {
        "dataset": pl.String,
        "object": pl.String,
        "view": pl.Int32,
        "seed": pl.Int32,  # the replicate: 0 to `seeds` - 1
        "condition": pl.String,
        "model": pl.String,
    }
)
STATE = pl.Schema({"status": pl.String, "error": pl.String, "input_change": pl.Float64})
# After KEYS and STATE comes a Float64 column for each score, null where it does not apply, and then these.
PROVENANCE = pl.Schema(
    {
        "image": pl.String,  # hashes of cached files
        "received": pl.String,
        "mesh": pl.String,
        "transform": pl.String,  # JSON, 16 numbers by rows: from the mesh to the normalised truth
    }
)


@dataclass(frozen=True)
class Run:
    """`chance` and `contributors` have the columns KEYS, `partner`, `status` and the scores.

    A row of `chance` scores the `original` prediction of `object` against the truth of `partner`.
    A row of `contributors` belongs to a `shape` row of `results`, and holds the `original` scores of `partner`, one of
    the objects in that mix (`object` itself is one too). A partner need not be among the studied objects.
    """

    folder: Path
    lock: Lock
    results: pl.DataFrame
    chance: pl.DataFrame
    contributors: pl.DataFrame


_ROWS_PER_GROUP = 10_000  # bounds the memory that writing takes
_TABLES = ("results", "chance", "contributors")
FILES = (LOCK_NAME, *(f"{name}.parquet" for name in _TABLES), "results.csv", EFFECTS_NAME, WORK_NAME, STRAYS_NAME)


@contextmanager
def claimed(folder: Path, *markers: str) -> Iterator[None]:
    """Holds a folder that is new, empty, or ours as shown by a file among `markers`."""
    with ExitStack() as stack:
        try:
            if folder.exists() and not any((folder / marker).is_file() for marker in markers):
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
        for each in (folder, folder / EARLIER_NAME):
            remove_leftovers(each)
        yield


def save_run(
    run: Run, conclusions: Mapping[str, pl.DataFrame] | None = None, before: Callable[[], None] | None = None
) -> None:
    """All the files change in one step, as `open_run` sees them. `before` is called when only that step is left."""
    lock = run.lock.as_yaml()
    metadata = {"cuescope_format": str(RUN_FORMAT), "cuescope_lock": digest_bytes(lock)}
    finish_saving(run.folder)
    with replacing(run.folder / _SAVED_NAME) as partial:
        partial.mkdir()
        (partial / LOCK_NAME).write_bytes(lock)
        for name in _TABLES:
            table = getattr(run, name)
            table.write_parquet(partial / f"{name}.parquet", metadata=metadata, row_group_size=_ROWS_PER_GROUP)
        for name, table in {"results.csv": run.results, **(conclusions or {})}.items():
            write_csv(table, partial / name)
        if before:
            before()
    finish_saving(run.folder)


def finish_saving(folder: Path) -> None:
    if (saved := folder / _SAVED_NAME).exists():
        for name in FILES:
            if (saved / name).exists():
                (saved / name).replace(folder / name)
        discard(saved)


def earlier_runs(folder: Path) -> list[Path]:
    """The folders of the runs that this one has replaced, the latest last."""
    numbered = (path for path in (folder / EARLIER_NAME).glob("*/") if path.name.isdecimal())
    return sorted(numbered, key=lambda path: int(path.name))


def write_csv(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    """Puts an apostrophe before any text that a spreadsheet would run as a formula."""
    inert = pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1")
    with replacing(path) as partial:
        table.lazy().with_columns(inert).sink_csv(partial)


def open_run(folder: str | Path) -> Run:
    folder = Path(folder)
    if not (path := saved_file(folder, LOCK_NAME)).is_file():
        raise InputError(f"{folder} is not a run's folder: it has no {LOCK_NAME}.")
    lock = read_lock(path)
    # Git and mail may change line ends, which changes nothing.
    stamp = digest_bytes(read_text(path).encode())
    return Run(folder, lock, *(_read_table(saved_file(folder, f"{name}.parquet"), stamp) for name in _TABLES))


def saved_file(folder: Path, name: str) -> Path:
    return path if (path := folder / _SAVED_NAME / name).exists() else folder / name


def _read_table(path: Path, lock_digest: str) -> pl.DataFrame:
    remedy = "Run the study again to rewrite it; finished work comes from the cache."
    try:
        with path.open("rb") as file:
            belongs = pl.read_parquet_metadata(file).get("cuescope_lock") == lock_digest
        table = pl.read_parquet(path, glob=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path} cannot be read: {error}. {remedy}") from error
    if not belongs:
        raise InputError(f"{path} was not written with the {LOCK_NAME} beside it. {remedy}")
    return table
