"""A run's folder: its tables, how to read and write them, and who may."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout

from cuescope.base.digest import digest_bytes
from cuescope.base.storage import PARTIAL_SUFFIX, replacing, write_atomically
from cuescope.base.text import read_text
from cuescope.harness.lock import LOCK_NAME, RUN_FORMAT, Lock, read_lock
from cuescope.scene.errors import InputError

ORIGINAL = "original"
CEILING = "ceiling"
LOGS_NAME = "logs"
_CLAIM_NAME = ".running"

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


def save_run(run: Run) -> None:
    lock = run.lock.as_yaml()
    write_atomically(run.folder / LOCK_NAME, lock)
    metadata = {"cuescope_format": str(RUN_FORMAT), "cuescope_lock": digest_bytes(lock)}
    for name in _TABLES:
        with replacing(run.folder / f"{name}.parquet") as partial:
            getattr(run, name).write_parquet(partial, metadata=metadata, row_group_size=_ROWS_PER_GROUP)
    write_csv(run.results, run.folder / "results.csv")


def write_csv(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    """Puts an apostrophe before any text that a spreadsheet would run as a formula."""
    inert = pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1")
    with replacing(path) as partial:
        table.lazy().with_columns(inert).sink_csv(partial)


def open_run(folder: str | Path) -> Run:
    folder = Path(folder)
    if not (folder / LOCK_NAME).is_file():
        raise InputError(f"{folder} is not a run's folder: it has no {LOCK_NAME}.")
    lock = read_lock(folder / LOCK_NAME)
    # Git and mail may change line ends, which changes nothing.
    stamp = digest_bytes(read_text(folder / LOCK_NAME).encode())
    return Run(folder, lock, *(_read_table(folder / f"{name}.parquet", stamp) for name in _TABLES))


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
