"""Inflates the silhouette. The control for cues that keep the alpha: none of them can change its shape."""

from PIL.Image import Image

from cuescope.server import Options, Result, Setup
from cuescope.server.kit.inflation import Silhouette


class Model:
    def setup(self, setup: Setup) -> None:
        pass

    def generate(self, image: Image, seed: int, options: Options) -> Result:
        silhouette = Silhouette(image, options["cells"])
        heights = silhouette.heights()
        return Result(silhouette.mesh(heights, heights), received=image)
