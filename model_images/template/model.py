"""A working start: it makes a coloured slab of the silhouette. Put your network in its place."""

import numpy as np
from PIL import Image

from cuescope.server import Mesh, Options, Result, Setup


class Model:
    def setup(self, setup: Setup) -> None:
        """Import your code and load your weights here. `setup.weights` is the path given as `weights:` in a study."""

    def generate(self, image: Image.Image, seed: int, options: Options) -> Result:
        """`image` is RGBA. Its alpha is the object's mask: use it, and do not remove the background yourself."""
        size, depth = options["size"], options["depth"]
        received = image.resize((size, size), Image.Resampling.BOX)
        pixels = np.asarray(received)
        rows, columns = np.nonzero(pixels[..., 3] > 127)

        # A box for each pixel. +X is the image's right, +Y is up, and +Z points at the viewer.
        corners = np.array([(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, depth)])
        sides = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
        triangles = np.concatenate([sides[:, :3], sides[:, [0, 2, 3]]])
        vertices = np.column_stack([columns, -rows, np.zeros(len(rows))])[:, None] + corners
        faces = 8 * np.arange(len(rows))[:, None, None] + triangles
        colours = pixels[rows, columns].repeat(8, axis=0)

        # For a trimesh.Trimesh in another frame: Mesh.from_trimesh(mesh).reframed(right="+x", up="+z", front="-y").
        # If you crop, pass `crop=(left, top, right, bottom)` too.
        return Result(Mesh(vertices.reshape(-1, 3), faces.reshape(-1, 3), colours), received=received)
