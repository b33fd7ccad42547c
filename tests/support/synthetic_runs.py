"""Runs with known effects, made without rendering or generating anything."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from cuescope.harness.lock import Lock, LockedColumn, LockedCondition, LockedDataset, LockedModel, protocol_hash
from cuescope.harness.results import KEYS, PROVENANCE, STATE, Run
from cuescope.metrics import Settings

FLOOR, CHANCE = 0.012, 0.14
AWKWARD = r"""=1+1 </script><img src=x onerror="window.broken=1"> $\\alpha^{_}$ \input{x} 5% & #[é]~/../"""
STRENGTHS = {"weak": 10, "medium": 30, "strong": 60, "2": 2, "4": 4, "10": 10, "20": 20}


def column(name, group="geometry", higher=False):
    return LockedColumn(name=name, group=group, higher_is_better=higher, display_scale=1000 if "chamfer" in name else 1)


COLUMNS = [
    column("chamfer"),
    column("chamfer_floor", higher=None),
    column("fscore@0.01", higher=True),
    column("visible_chamfer", "visible"),
    column("visible_psnr", "visible", True),
    column("symmetric", "symmetry", None),
    column("truth_symmetric", "symmetry", None),
]


def condition(name):
    family, _, variant = name.partition("/")
    parts = name.split(" + ") if " + " in name else []
    strength = STRENGTHS.get(variant)
    return LockedCondition(
        name=name,
        family="combination" if parts else family,
        parts=parts,
        series=family if strength else None,
        strength=strength,
        is_repeat=name == "repeat",
        changes_shape="shape/" in name,
        steps=[name],
    )


def lock_of(datasets, models, conditions, views=1, seeds=1, columns=COLUMNS):
    """`datasets` maps names to their objects' names."""
    camera = {"azimuth": [0, 360], "elevation": [0, 30], "fov": 40, "fill": 0.75}
    settings = {"seed": 0, "resolution": 512, "views": views, "seeds": seeds, "camera": camera}
    settings |= {"renderer": "mitsuba", "samples": 32, "lighting": {"noon": "hash"}}
    settings["scoring"] = Settings().model_dump(mode="json", exclude={"groups"})
    locked = [
        LockedDataset(name=name, objects={each: f"hash of {each}" for each in objects}, pool="pool")
        for name, objects in datasets.items()
    ]
    return Lock(
        protocol_hash=protocol_hash(settings, locked),
        study_file="study.yaml",
        settings=settings,
        datasets=locked,
        conditions=[condition(name) for name in dict.fromkeys(["original", *conditions])],
        columns=columns,
        models=[
            LockedModel(
                name=name,
                kind="ceiling" if name.startswith("ceiling") else "generator",
                known_as=name,
                identity=f"identity of {name}",
            )
            for name in models
        ],
    )


def table_of(rows, lock, partners=False):
    """Fills in what the rows, a frame or a list of dicts, leave out."""
    scores = {each.name: pl.Float64 for each in lock.columns}
    extra = {"partner": pl.String, "status": pl.String} | scores if partners else {**STATE, **scores, **PROVENANCE}
    schema = {**KEYS, **extra}
    defaults = {"dataset": "set", "view": 0, "seed": 0, "condition": "original", "model": "model", "status": "ok"}
    if isinstance(rows, list):
        return pl.DataFrame([defaults | row for row in rows], schema=schema)
    missing = {name: pl.lit(defaults.get(name)) for name in schema if name not in rows.columns}
    return rows.with_columns(**missing).select(list(schema)).cast(schema)


def run_of_rows(rows, chance=(), contributors=(), columns=COLUMNS):
    """A run from rows written out by hand."""
    rows = list(rows)
    frame = table_of(rows, lock_of({}, [], [], columns=columns))
    datasets = frame.group_by("dataset", maintain_order=True).agg(pl.col("object").unique(maintain_order=True))
    names = [frame[key].unique(maintain_order=True) for key in ("model", "condition")]
    lock = lock_of(dict(datasets.iter_rows()), *names, frame["view"].max() + 1, frame["seed"].max() + 1, columns)
    return Run(Path("run"), lock, frame, table_of(list(chance), lock, True), table_of(list(contributors), lock, True))


def synthetic_run(effects, objects=30, *, folder="run", views=1, seeds=1, seed=0, columns=COLUMNS, **spread):
    """`effects` maps each model to {condition: its true effect on `chamfer`}; `objects` may map data sets to counts.

    `spread` holds the keywords of `_model_rows`. A model's `original` entry is its mean score.
    """
    sizes = objects if isinstance(objects, dict) else {"set": objects}
    datasets = {name: [f"{name}_{index:04}" for index in range(size)] for name, size in sizes.items()}
    lock = lock_of(datasets, effects, [name for each in effects.values() for name in each], views, seeds, columns)
    return run_of_lock(lock, effects, folder, seed, **spread)


def run_of_lock(lock, effects, folder, seed=0, **spread):
    rng, parts = np.random.default_rng(seed), []
    for dataset, names in ((each.name, list(each.objects)) for each in lock.datasets):
        truths = {"difficulty": rng.gamma(9, 1 / 9, len(names)), "symmetric": rng.random(len(names)) < 0.5}
        for model, sizes in effects.items():
            rows = _model_rows(rng, names, truths, {"original": 0.05} | sizes, lock, **spread)
            parts.append(rows.with_columns(dataset=pl.lit(dataset), model=pl.lit(model)))
    results = table_of(pl.concat(parts), lock)
    originals = results.filter(condition="original", status="ok").filter(~pl.col("model").str.starts_with("ceiling"))
    neighbour = pl.col("object").shift(1).over("dataset", "model", "view", "seed").fill_null(pl.col("object"))
    chance = originals.with_columns(pl.col("^chamfer$") / 10 + CHANCE, partner=neighbour)
    mixes = results.filter(pl.col("condition").str.contains("shape/")).select(list(KEYS))
    scores = results.filter(condition="original").drop("condition").rename({"object": "partner"})
    neighbour = (
        pl.col("object").shift(1).over("dataset", "model", "view", "seed", "condition").fill_null(pl.col("object"))
    )
    mixes = pl.concat([mixes.with_columns(partner="object"), mixes.with_columns(partner=neighbour)])
    contributors = mixes.join(scores, on=["dataset", "model", "view", "seed", "partner"], maintain_order="left")
    return Run(Path(folder), lock, results, table_of(chance, lock, True), table_of(contributors, lock, True))


def _model_rows(rng, names, truths, sizes, lock, noise=0.004, view_noise=0.004, failure_rate=0.0):
    """Objects differ in difficulty and sensitivity; views and generator seeds add skewed noise of the given SD."""
    shape = (len(sizes), len(names), lock.settings["views"], lock.settings["seeds"])
    condition_at, object_at, view, seed = np.indices(shape).reshape(4, -1)
    effect = np.array([0 if name == "original" else size for name, size in sizes.items()])
    chamfer = (sizes["original"] * truths["difficulty"])[:, None, None]
    chamfer = chamfer + view_noise * (rng.gamma(4, 0.5, (*shape[1:3], 1)) - 2)
    chamfer = chamfer + effect[:, None, None, None] * rng.gamma(1, 1, (*shape[:2], 1, 1))
    chamfer = (chamfer + noise * (rng.gamma(4, 0.5, shape) - 2)).ravel()
    symmetric = truths["symmetric"][object_at]
    scores = {each.name: 1 / (1 + 100 * np.abs(chamfer)) for each in lock.columns}
    scores |= {each.name: chamfer / 2 for each in lock.columns if each.higher_is_better is False}
    scores |= {each.name: 25 - 100 * chamfer for each in lock.columns if "psnr" in each.name}
    scores |= {"chamfer": chamfer, "chamfer_floor": np.full(len(chamfer), FLOOR), "truth_symmetric": symmetric}
    scores["symmetric"] = symmetric ^ (rng.random(len(chamfer)) < 3 * chamfer)
    failed = pl.Series(rng.random(len(chamfer)) < failure_rate)
    return pl.DataFrame(
        {
            "object": pl.Series(names).gather(object_at),
            "view": view,
            "seed": seed,
            "condition": pl.Series(list(sizes)).gather(condition_at),
        }
    ).with_columns(
        *(pl.when(~failed).then(pl.Series(values).cast(pl.Float64)).alias(name) for name, values in scores.items()),
        status=pl.when(failed).then(pl.lit("timeout")).otherwise(pl.lit("ok")),
        error=pl.when(failed).then(pl.lit("no answer within 600 s")),
        input_change=pl.when(pl.col("condition").is_in(["original", "repeat"])).then(0.0).otherwise(0.2),
    )


def with_status(run, where, status, error=None):
    """The run with the rows that satisfy `where` unfinished or failed."""
    blanked = [pl.when(~where).then(each.name).alias(each.name) for each in run.lock.columns]
    results = run.results.with_columns(
        *blanked,
        status=pl.when(where).then(pl.lit(status)).otherwise("status"),
        error=pl.when(where).then(pl.lit(error, pl.String)).otherwise("error"),
    )
    return replace(run, results=results)
