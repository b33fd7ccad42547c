"""The HED, line art and PiDiNet detectors of controlnet-aux, as black lines on white."""

from __future__ import annotations

from PIL import ImageOps
from PIL.Image import Image

from cuescope.server import Options, Setup
from cuescope.server.kit.framing import fitted_to, on_background
from cuescope.server.kit.upstream import device_of, weights_folder

FILES = ("ControlNetHED.pth", "sk_model.pth", "sk_model2.pth", "table5_pidinet.pth")


class Model:
    def setup(self, setup: Setup) -> None:
        device = device_of(setup)
        from controlnet_aux import HEDdetector, LineartDetector, PidiNetDetector

        weights = str(weights_folder(setup, "lllyasviel/Annotators", *FILES))
        kinds = {"hed": HEDdetector, "lineart": LineartDetector, "pidi": PidiNetDetector}
        self.detectors = {name: kind.from_pretrained(weights).to(device) for name, kind in kinds.items()}

    def edit(self, image: Image, seed: int, options: Options, reference: Image | None) -> Image:
        name, size = options["detector"], options["size"]
        if name not in self.detectors:
            raise ValueError(f"detector must be one of {', '.join(self.detectors)}, not {name!r}")
        bright_on_black = self.detectors[name](on_background(image), detect_resolution=size, image_resolution=size)
        return fitted_to(image, ImageOps.invert(bright_on_black))
