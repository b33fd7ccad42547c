"""Failed rows, grouped by cause."""

import polars as pl

from cuescope.harness.results import MODEL_FAILURES, OK, PENDING

_MOST_NAMED = 3


def failure_causes(results: pl.DataFrame) -> pl.DataFrame:
    """Errors that differ only in numbers, addresses or quoted names are one cause. The commonest comes first."""
    cause = pl.col("error").fill_null("").str.replace_all(r"""0x[0-9a-fA-F]+|\d+(\.\d+)?|'[^']*'|"[^"]*\"""", "#")
    return (
        results.filter(~pl.col("status").is_in([OK, PENDING]))
        .group_by("dataset", "model", "status", cause.alias("cause"), maintain_order=True)
        .agg(
            rows=pl.len(),
            objects=pl.col("object").n_unique(),
            conditions=pl.col("condition").n_unique(),
            mostly_under=_commonest("condition"),
            mostly_on=_commonest("object"),
            example=pl.col("error").first(),
        )
        .drop("cause")
        .with_columns(model_at_fault=pl.col("status").is_in(MODEL_FAILURES))
        .sort("rows", descending=True, maintain_order=True)
    )


def _commonest(name: str) -> pl.Expr:
    values = pl.col(name).unique(maintain_order=True)
    ranked = values.sort_by(pl.col(name).unique_counts(), descending=True, maintain_order=True)
    return ranked.head(_MOST_NAMED).str.join(", ")
