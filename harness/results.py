"""The tables of a run's folder, and how to read and write them."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from cuescope.base.digest import digest_bytes
from cuescope.base.storage import replacing, write_atomically
from cuescope.harness.lock import LOCK_NAME, RUN_FORMAT, Lock, read_lock
from cuescope.harness.spreadsheet import write_csv
from cuescope.scene.errors import InputError

ORIGINAL = "original"
CEILING = "ceiling"

OK = "ok"
PENDING = "pending"  # not done yet: the run was stopped, a server was down, or the disk was full
MODEL_FAILURES = ("model_error", "timeout", "crashed", "out_of_memory", "invalid_mesh")
OTHER_FAILURES = ("object_error", "cue_error", "score_error")  # no fault of the model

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


def save_run(run: Run) -> None:
    lock = run.lock.as_yaml()
    write_atomically(run.folder / LOCK_NAME, lock)
    metadata = {"cuescope_format": str(RUN_FORMAT), "cuescope_lock": digest_bytes(lock)}
    for name in _TABLES:
        with replacing(run.folder / f"{name}.parquet") as partial:
            getattr(run, name).write_parquet(partial, metadata=metadata, row_group_size=_ROWS_PER_GROUP)
    write_csv(run.results, run.folder / "results.csv")


def open_run(folder: str | Path) -> Run:
    folder = Path(folder)
    if not (folder / LOCK_NAME).is_file():
        raise InputError(f"{folder} is not a run's folder: it has no {LOCK_NAME}.")
    lock = read_lock(folder / LOCK_NAME)
    # Git and mail may change line ends, which changes nothing.
    stamp = digest_bytes((folder / LOCK_NAME).read_text("utf-8-sig").encode())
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
