"""A paragraph for a paper's methods section, from the run's own settings."""

from collections.abc import Iterator
from typing import Any

from cuescope.harness.lock import Lock, LockedModel
from cuescope.harness.report.findings import listed
from cuescope.harness.results import MODEL_FAILURES, OTHER_FAILURES, PENDING
from cuescope.harness.statistics.analysis import Analysis
from cuescope.harness.statistics.bootstrap import RESAMPLES
from cuescope.harness.statistics.display import counted

_SEARCH = "aligned by a global search over rotations and ICP, never by a reflection"
_ALIGNMENTS = {
    "rigid": _SEARCH,
    "uniform": f"{_SEARCH}, with a fitted uniform scale",
    "axes": f"{_SEARCH}, with a fitted scale for each axis",
    "none": "compared without alignment",
}
_RENDERERS = {"mitsuba": "Mitsuba 3", "blender": "Blender Cycles"}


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
