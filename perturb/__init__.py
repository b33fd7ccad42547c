"""The cues: changes to a scene or to its image, and the conditions that they make."""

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
from cuescope.perturb.shot import Context, CueError, EditRequest, Library, Shot, load_styles
from cuescope.scene.render import DEFAULT_SAMPLES, RENDERERS, Scene, check_renderer

__all__ = [
    "DEFAULT_SAMPLES",
    "RENDERERS",
    "Condition",
    "Context",
    "CueError",
    "EditRequest",
    "Library",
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
    "render_inputs",
    "resolve_conditions",
    "truth_of",
    "variant",
]
