"""Every chosen score of one prediction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import SupportsFloat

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
    found: dict[str, SupportsFloat | None] = {column.name: None for column in wanted}
    for group in truth.settings.groups:
        declared = [column.name for column in wanted if column.group == group]
        for name, value in find_group(group).scorer(pair).items():
            if name not in declared:
                raise InputError(f"the scores {group!r} gave an {unknown('column', name, declared)}")
            found[name] = value
    # Reading a value from a GPU waits for it, so that comes last.
    numbers = {name: math.nan if value is None else float(value) for name, value in found.items()}
    values = {name: number if math.isfinite(number) else None for name, number in numbers.items()}
    to_unit = pair.surface.to_unit
    return Scorecard(values, pair.view_pose @ to_unit, pair.shape_pose @ to_unit)
