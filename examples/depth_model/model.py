"""A model that answers with depth views. It turns each run of the mask's rows on a lathe: a disc becomes a ball."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cuescope.server import DepthView, Options, Result, Setup

# Each view's right, its up, and the direction from the origin to its camera, as in proto/model.proto.
X, Y, Z = np.eye(3, dtype=int)
FRAMES = {
    "front": (X, Y, Z),
    "back": (-X, Y, -Z),
    "left": (Z, Y, -X),
    "right": (-Z, Y, X),
    "top": (X, -Z, Y),
    "bottom": (X, Z, -Y),
}


class Model:
    def setup(self, setup: Setup) -> None:
        pass

    def generate(self, image: Image.Image, seed: int, options: Options) -> Result:
        size = options["size"]
        received = image.resize((size, size), Image.Resampling.BOX)
        pixels = np.asarray(received)[::-1].transpose(1, 0, 2)  # indexed by x and y
        solid = turned(pixels[..., 3] > 127)
        views = [depth_view(name, solid, pixels[..., :3]) for name in FRAMES]
        return Result(depth_views=views, received=received)


def turned(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Voxels, indexed by x, y and z. A half chord's square is the product of the distances to the run's two ends."""
    x = np.arange(len(mask))[:, None]
    before = np.maximum.accumulate(np.where(mask, -1, x))
    after = np.minimum.accumulate(np.where(mask, len(mask), x)[::-1])[::-1]
    squares = mask * (x - before - 0.5) * (after - x - 0.5)
    solid: NDArray[np.bool_] = (x.ravel() - (len(mask) - 1) / 2) ** 2 < squares[..., None]
    return solid


def depth_view(name: str, solid: NDArray[np.bool_], colours: NDArray[np.uint8]) -> DepthView:
    """The voxels fill the cube from -1 to 1, and each camera's plane is one of its sides."""
    right, up, back = FRAMES[name]
    size = len(solid)

    def seen(voxels: NDArray[np.generic]) -> NDArray[np.generic]:
        """Indexed by the view's row, column and depth."""
        directions = (-up, right, -back)
        reordered = voxels.transpose(*(int(np.abs(direction).argmax()) for direction in directions), 3)
        return reordered[tuple(slice(None, None, direction.sum()) for direction in directions)]

    filled = seen(solid[..., None])[..., 0]
    first = filled.argmax(axis=2)
    rows, columns = np.indices(first.shape)
    colour = seen(np.broadcast_to(colours[:, :, None], (*solid.shape, 3)))[rows, columns, first]
    depth = np.where(filled.any(axis=2), first * 2 / size, np.inf)
    return DepthView(name, Image.fromarray(colour), depth, half_width=1.0, distance=1.0)
