"""The de-lighting stage of Hunyuan3D-2's paint pipeline."""

from __future__ import annotations

from types import SimpleNamespace

import numpy as np
from PIL import Image, ImageFilter

from cuescope.server import Options, Setup
from cuescope.server.kit.framing import fitted_to
from cuescope.server.kit.seeding import reseeded
from cuescope.server.kit.upstream import device_of, import_upstream, weights_folder

SUBFOLDER = "hunyuan3d-delight-v2-0"
SIZE = (512, 512)


class Model:
    def setup(self, setup: Setup) -> None:
        device = device_of(setup)
        import_upstream(setup)
        from hy3dgen.texgen.utils.dehighlight_utils import Light_Shadow_Remover

        weights = weights_folder(setup, "tencent/Hunyuan3D-2", f"{SUBFOLDER}/*") / SUBFOLDER
        self.remover = Light_Shadow_Remover(SimpleNamespace(device=device, light_remover_ckpt_path=str(weights)))

    def edit(self, image: Image.Image, seed: int, options: Options, reference: Image.Image | None) -> Image.Image:
        square = image.resize(SIZE)
        eroded = np.asarray(square.getchannel("A").filter(ImageFilter.MinFilter(3)))[..., None] / 255
        if np.count_nonzero(eroded > 0.5) < 2:  # upstream's colour correction would divide by zero
            raise ValueError("the object in the image is too thin to be de-lit")
        with reseeded(self.remover, seed):
            on_white = np.asarray(self.remover(square))
        # Upstream fades to white by the eroded alpha. Inside our mask that is a white rim, so fade to the input.
        pixels = np.array(square)
        pixels[..., :3] = np.rint(on_white + (pixels[..., :3] - 255.0) * (1 - eroded)).clip(0, 255)
        return fitted_to(image, Image.fromarray(pixels))
