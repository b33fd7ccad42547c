"""The `continuity` family."""

from typing import Annotated

import numpy as np
from pydantic import Field

from cuescope.perturb.registry import cue
from cuescope.perturb.shot import Context
from cuescope.scene.mesh import Pixels


@cue("continuity", strength="cell", variants={str(cell): {"cell": cell} for cell in (2, 4, 10, 20)})
def shuffled(image: Pixels, context: Context, *, cell: Annotated[int, Field(ge=2, le=4096)] = 4) -> Pixels:
    """The object's colours shuffled within each cell of a grid."""
    alpha = image[..., 3].copy()
    places = np.flatnonzero(alpha)
    rows, columns = np.divmod(places, image.shape[1])
    cells = (rows // cell * image.shape[1] + columns // cell) * len(places)
    words = image.view(np.uint32).reshape(-1)
    # Both sorts group the pixels by cell: one keeps their order within it, and the other draws a new one.
    in_order, drawn = np.argsort(cells, kind="stable"), np.argsort(cells + context.rng.permutation(len(places)))
    words[places[in_order]] = words[places[drawn]]
    image[..., 3] = alpha
    return image
