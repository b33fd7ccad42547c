"""A run in sentences: what it shows, and a paragraph for a paper's methods section."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from cuescope.harness.lock import Lock, LockedColumn, LockedModel
from cuescope.harness.report.effect_tables import harm_of
from cuescope.harness.report.table import DatasetView, keyed
from cuescope.harness.rows import MODEL_FAILURES, OTHER_FAILURES, PENDING
from cuescope.harness.statistics.analysis import Analysis
from cuescope.harness.statistics.bootstrap import ENOUGH_OBJECTS, RESAMPLES
from cuescope.harness.statistics.display import Row, counted, percent, score, span, title_of

_MOST_LISTED = 3
_SEARCH = "aligned by a global search over rotations and ICP, never by a reflection"
_ALIGNMENTS = {
    "rigid": _SEARCH,
    "uniform": f"{_SEARCH}, with a fitted uniform scale",
    "axes": f"{_SEARCH}, with a fitted scale for each axis",
    "none": "compared without alignment",
}
_RENDERERS = {"mitsuba": "Mitsuba 3", "blender": "Blender Cycles"}


def listed(items: Sequence[str], most: int | None = None) -> str:
    if most is not None and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def findings(view: DatasetView, model: str) -> list[str]:
    """Claims rest on the estimates that count failures, so that a model cannot gain by failing."""
    column = view.main
    means = keyed(view.rows(view.analysis.means, column), "model", "kind")
    if not means[model, "original"]["n"]:
        return ["It has no scored original image that could be compared, so nothing can be said yet."]
    effects = view.rows(view.analysis.effects, column).filter(pl.col("model") == model).to_dicts()
    conditions = {condition.name: condition for condition in view.lock.conditions}
    rows = [row | {"family": conditions[row["condition"]].family} for row in effects]
    cues = [row for row in rows if not conditions[row["condition"]].is_repeat]
    return [*_reliance(cues, column), *_level(means, model, effects, column), *_caveats(cues)]


def _reliance(cues: Sequence[Row], column: LockedColumn) -> Iterator[str]:
    seen = [row for row in cues if row["n_with_failures"] and not row["unseen"]]
    seen.sort(key=lambda row: -(harm_of(row, column) or 0))
    unchanged = [row for row in seen if row["low_with_failures"] == row["high_with_failures"] == 0]
    significant = [row for row in seen if row["significant_with_failures"]]
    hurting = [row for row in significant if (harm_of(row, column) or 0) > 0]
    helping = [row for row in significant[::-1] if row not in hurting]
    unsure = [row for row in seen if row not in significant and row not in unchanged]
    count = max((row["n_with_failures"] for row in seen), default=0)
    if hurting:
        # The strongest condition stands for its cue, and a combination for none.
        single = [row for row in hurting if row["family"] != "combination"]
        strongest = list({row["family"]: row for row in single[::-1]}.values())
        strongest = [row for row in single if row in strongest]
        if strongest:
            yield _relying([row["family"] for row in strongest])
        yield f"Its {title_of(column)} suffers most under {_with_effects(strongest or hurting, column)}."
    elif unsure and count < ENOUGH_OBJECTS:
        hints = [row for row in unsure if (harm_of(row, column) or 0) > 0]
        clear = [row for row in hints if (row["low_with_failures"] or 0) * (row["high_with_failures"] or 0) > 0]
        likely = list(dict.fromkeys(row["family"] for row in clear if row["family"] != "combination"))
        verdict = f"be sure, but it seems to rely on {listed(likely)}" if likely else "tell which cues it relies on"
        yield f"Too few objects ({count}) to {verdict}."
        if hints:
            yield f"So far its {title_of(column)} suffers most under {_with_effects(hints, column)}."
    elif seen:
        yield f"No condition makes its {title_of(column)} significantly worse."
    if helping:
        yield f"It does better under {_with_effects(helping, column)}."
    if unchanged:
        yield f"It scores exactly the same under {_names(unchanged, cues)}."
    bounds = [row["low_with_failures" if column.higher_is_better else "high_with_failures"] for row in unsure]
    if unsure and None not in bounds and (hurting or count >= ENOUGH_OBJECTS):
        worst = score(min(bounds) if column.higher_is_better else max(bounds), column, signed=True)
        names = _names(unsure, cues)
        yield f"No effect is established for {names}; the data allow changes of up to {worst}."
    if (fewest := min((row["n_with_failures"] for row in significant), default=ENOUGH_OBJECTS)) < ENOUGH_OBJECTS:
        yield f"With only {counted(fewest, 'object')}, take the intervals as rough."


def _names(rows: Sequence[Row], cues: Sequence[Row]) -> str:
    """A family that is there in full is named once."""
    present, run = Counter(row["family"] for row in rows), Counter(row["family"] for row in cues)
    whole = {family for family, count in present.items() if 1 < count == run[family]}
    names = (f"the {row['family']} conditions" if row["family"] in whole else row["condition"] for row in rows)
    return listed(list(dict.fromkeys(names)), _MOST_LISTED + 1)


def _relying(cues: Sequence[str]) -> str:
    cues = ["meaningful shape" if cue == "shape" else cue for cue in cues]
    if len(cues) <= _MOST_LISTED:
        return f"It relies on {listed(cues)}."
    return f"It relies most on {listed(cues[:_MOST_LISTED])}, and also on {listed(cues[_MOST_LISTED:])}."


def _with_effects(rows: Sequence[Row], column: LockedColumn) -> str:
    def described(row: Row) -> str:
        effect = score(row["effect_with_failures"], column, signed=True)
        interval = span(row["low_with_failures"], row["high_with_failures"], column)
        value = f"{effect} {interval}".strip().replace(" ", "\N{NO-BREAK SPACE}")
        return f"{row['condition']} ({value}{', failures counted' if row['failed'] else ''})"

    return listed([described(row) for row in rows[:_MOST_LISTED]])


def _level(
    means: dict[tuple[str, ...], Row], model: str, effects: Sequence[Row], column: LockedColumn
) -> Iterator[str]:
    levels = {"the floor": means.get(("", "floor")), "chance": means.get((model, "chance"))}
    references = [f"{name} is {score(row['mean'], column)}" for name, row in levels.items() if row and row["n"]]
    beside = f", where {listed(references)}" if references else ""
    yield f"On original images it scores {score(means[model, 'original']['mean'], column)}{beside}."
    if any(row["saturated"] for row in effects):
        yield "That is so near chance that it has little to lose: a small effect does not show that it is robust."
    noise = next((row["noise"] for row in effects), None)
    if noise == 0:
        yield "Another seed gives the same scores."
    elif noise is not None:
        yield f"Another seed alone moves one object's score by {score(noise, column)} on average."


def _caveats(cues: Sequence[Row]) -> Iterator[str]:
    if failing := [row for row in cues if row["failed"]]:
        worst = max(failing, key=lambda row: row["failure_rate"])
        total = counted(sum(row["failed"] for row in failing), "changed image")
        yield f"It failed on {total}, most often under {worst['condition']} ({percent(worst['failure_rate'])})."
    if left_out := max((row["original_failed"] for row in cues), default=0):
        yield f"Failures on original images leave up to {counted(left_out, 'pair')} out of each effect."
    if unseen := [row["condition"] for row in cues if row["unseen"]]:
        yield f"It never saw {listed(unseen, _MOST_LISTED)}: the image that its network received hardly changed."


def methods_paragraph(analysis: Analysis) -> str:
    lock = analysis.run.lock
    return " ".join([*_design(lock), *_scoring(lock), *_statistics(analysis)])


def alignment_sentence(scoring: dict[str, Any]) -> str:
    cleaned = "Hidden inner surfaces were removed from prediction and truth, and the two"
    subject = cleaned if scoring["remove_inner"] else "Prediction and truth"
    scaled = "" if scoring["align"] == "none" else "scaled to their smallest enclosing spheres and "
    return f"{subject} were {scaled}{_ALIGNMENTS[scoring['align']]}."


def _design(lock: Lock) -> Iterator[str]:
    settings, camera = lock.settings, lock.settings["camera"]
    tool = f"cuescope {lock.versions.get('cuescope', '')}".strip()
    datasets = listed([f"{counted(len(each.objects), 'object')} of {each.name}" for each in lock.datasets])
    models = listed([_named(model) for model in lock.models if model.kind != "ceiling"]) or "no generator"
    yield (
        f"We evaluated {models} on {datasets} with {tool} (protocol {lock.protocol} {lock.protocol_hash}, "
        f"seed {settings['seed']}), following the method of Cue3D (arXiv 2511.22121)."
    )
    lights = counted(
        len(settings["lighting"]), "environment map" if lock.study.get("lighting") else "procedural sky map"
    )
    yield (
        f"Each object was rendered from {counted(settings['views'], 'random view')} (azimuth "
        f"{_range(camera['azimuth'])}, elevation {_range(camera['elevation'])}, field of view {camera['fov']:g}°, "
        f"its enclosing sphere spanning {camera['fill']:.0%} of the frame) at {settings['resolution']} pixels square "
        f"with {_RENDERERS[settings['renderer']]} ({settings['samples']} samples a pixel), lit by a draw from {lights}."
    )
    if names := [condition.name for condition in lock.conditions[1:]]:
        yield f"With the same camera and light we then applied {counted(len(names), 'condition')}: {listed(names)}."
    if lock.editors:
        yield f"Some conditions were made with {listed([_named(editor) for editor in lock.editors])}."
    yield f"Each model answered each image under {counted(settings['seeds'], 'generator seed')}."
    if settings.get("refine"):
        yield f"Meshes were refined to about {settings['refine']:,} faces."
    if ceilings := [model.name for model in lock.models if model.kind == "ceiling"]:
        yield f"As a reference ({listed(ceilings)}), orthographic views of the truth were fused and scored alike."


def _named(model: LockedModel) -> str:
    details = [model.known_as] if model.known_as not in (None, model.name) else []
    details += [f"identity {model.identity[:8]}"] if model.identity else []
    details += [f"{name} = {value}" for name, value in model.options.items()]
    return f"{model.name} ({', '.join(map(str, details))})" if details else model.name


def _range(bounds: list[float]) -> str:
    return " to ".join(f"{each:g}°" for each in dict.fromkeys(bounds))


def _scoring(lock: Lock) -> Iterator[str]:
    scoring, groups = lock.settings["scoring"], {column.group for column in lock.columns}
    yield alignment_sentence(scoring)
    if "geometry" in groups:
        yield (
            f"Chamfer distance is the mean of the two mean unsquared distances between {scoring['points']:,} points on "
            "each surface, in units where the truth's sphere has radius 1; F-scores use thresholds of "
            f"{listed([f'{each:g}' for each in scoring['thresholds']])}."
        )
    if "appearance" in groups:
        elevations = listed([f"{each:g}°" for each in scoring["elevations"]])
        yield f"Image scores compare unlit renders of {scoring['resolution']} pixels from 8 azimuths at {elevations}."
    if "visible" in groups:
        yield "Visible scores compare what the input camera sees of each mesh."
    if "symmetry" in groups:
        yield f"Symmetry means a mirror plane, found at a threshold of {scoring['symmetry_threshold']:g}."


def _statistics(analysis: Analysis) -> Iterator[str]:
    lock, status = analysis.run.lock, analysis.run.results["status"]
    yield (
        "An effect is the mean over objects of a condition's score minus the original's for the same view and seed. "
        f"Its 95% interval is a studentised bootstrap over whole objects ({RESAMPLES:,} resamples), on neither side "
        "narrower than Student's, and significance is corrected by Holm's method within each data set, model and score."
    )
    if any(condition.changes_shape for condition in lock.conditions):
        yield (
            "A shape mix is compared with the mean original score of its contributors, and its interval is widened "
            "for the contributors that mixes share."
        )
    if precision := lock.study.get("precision"):
        yield (
            f"Objects were added in a seeded order, from a minimum of {precision['minimum']}, until a model's interval "
            f"for a condition was at most {precision['width']:g} wide in {precision['metric']}; comparisons use the "
            "objects that their cells share."
        )
    if failed := int(status.is_in(MODEL_FAILURES).sum()):
        yield (
            f"A model failed on {failed:,} of {counted(len(status), 'row')}. Those pairs are left out of the effect; a "
            "second estimate scores a failed condition as the worse of the object's chance level and original score."
        )
    if lost := int(status.is_in(OTHER_FAILURES).sum()):
        yield f"We left out {counted(lost, 'row')} that could not be made or scored."
    if pending := int((status == PENDING).sum()):
        yield f"THIS RUN IS UNFINISHED: {pending:,} of {counted(len(status), 'row')} are still to do."
