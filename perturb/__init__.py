"""The cues: changes to a scene or to its image, and the conditions that they make."""

from cuescope.perturb.api import Sample, perturbed, samples
from cuescope.perturb.apply import (
    apply_step,
    camera_of,
    contributors,
    edit_request,
    finish_edit,
    render_inputs,
    truth_of,
)
from cuescope.perturb.conditions import Condition, all_conditions, check_library, resolve_conditions
from cuescope.perturb.registry import Stage, Step, cue, variant
from cuescope.perturb.shot import (
    CameraRanges,
    Context,
    CueError,
    EditRequest,
    ImageSettings,
    Library,
    Shot,
    load_styles,
    shot_seed,
)
from cuescope.scene.render import DEFAULT_SAMPLES, Scene, check_renderer

__all__ = [
    "DEFAULT_SAMPLES",
    "CameraRanges",
    "Condition",
    "Context",
    "CueError",
    "EditRequest",
    "ImageSettings",
    "Library",
    "Sample",
    "Scene",
    "Shot",
    "Stage",
    "Step",
    "all_conditions",
    "apply_step",
    "camera_of",
    "check_library",
    "check_renderer",
    "contributors",
    "cue",
    "edit_request",
    "finish_edit",
    "load_styles",
    "perturbed",
    "render_inputs",
    "resolve_conditions",
    "samples",
    "shot_seed",
    "truth_of",
    "variant",
]
