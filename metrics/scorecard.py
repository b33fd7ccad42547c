"""Every chosen score of one prediction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from cuescope.metrics.groups import find_group
from cuescope.metrics.pair import Pair
from cuescope.metrics.settings import columns
from cuescope.metrics.truth import Truth
from cuescope.scene.camera import Camera
from cuescope.scene.errors import InputError, unknown
from cuescope.scene.mesh import Floats, Mesh, Pixels


@dataclass(frozen=True, eq=False)
class Scorecard:
    """Both transforms are 4 x 4, from the prediction's own coordinates to the truth's unit sphere."""

    values: dict[str, float | None]  # None where a score does not apply; yes and no are 1 and 0
    transform: Floats  # the pose of the image scores
    shape_transform: Floats  # the pose of `geometry` and `volume`


def score_prediction(
    prediction: Mesh,
    truth: Truth,
    *,
    camera: Camera | None = None,
    use_colour: bool = True,
    views: Sequence[Pixels | bytes] = (),
) -> Scorecard:
    """`camera` took the input image. `views` are the model's intermediate images, as RGBA arrays or encoded."""
    pair = Pair(prediction, truth, camera, use_colour, views)
    wanted = columns(truth.settings)
    values: dict[str, float | None] = {column.name: None for column in wanted}
    for group in truth.settings.groups:
        declared = [column.name for column in wanted if column.group == group]
        for name, value in find_group(group).scorer(pair).items():
            if name not in declared:
                raise InputError(f"the scores {group!r} gave an {unknown('column', name, declared)}")
            values[name] = float(value) if value is not None and math.isfinite(value) else None
    to_unit = pair.surface.to_unit
    return Scorecard(values, pair.view_pose @ to_unit, pair.shape_pose @ to_unit)
