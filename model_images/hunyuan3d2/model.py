"""Hunyuan3D-2: shape, the cleaning of its API server, then paint."""

from __future__ import annotations

from typing import Any

import torch
from PIL.Image import Image

from cuescope.server import Mesh, Options, Result, Setup
from cuescope.server.kit.framing import picture, recentred_crop
from cuescope.server.kit.seeding import reseeded
from cuescope.server.kit.upstream import device_of, import_upstream, scratch_folder, weights_folder
from cuescope.server.mesh import InvalidMesh

SHAPE, DELIGHT, PAINT = "hunyuan3d-dit-v2-0", "hunyuan3d-delight-v2-0", "hunyuan3d-paint-v2-0-turbo"
FILES = (f"{SHAPE}/config.yaml", f"{SHAPE}/model.fp16.safetensors", f"{DELIGHT}/*", f"{PAINT}/*")
DEFAULT_BORDER = 0.15  # of upstream's image processor, where config.yaml sets none


class Model:
    def setup(self, setup: Setup) -> None:
        device = device_of(setup)
        import_upstream(setup)
        from hy3dgen.shapegen import Hunyuan3DDiTFlowMatchingPipeline
        from hy3dgen.texgen import Hunyuan3DPaintPipeline, Hunyuan3DTexGenConfig

        weights = weights_folder(setup, "tencent/Hunyuan3D-2", *FILES)
        self.shape = Hunyuan3DDiTFlowMatchingPipeline.from_pretrained(str(weights), device=device, subfolder=SHAPE)
        self.paint = Hunyuan3DPaintPipeline(Hunyuan3DTexGenConfig(str(weights / DELIGHT), str(weights / PAINT), PAINT))

    def generate(self, image: Image, seed: int, options: Options) -> Result:
        processor = self.shape.image_processor
        crop = recentred_crop(image, DEFAULT_BORDER if processor.border_ratio is None else processor.border_ratio)
        received = picture((processor(image)["image"][0].permute(1, 2, 0) + 1) / 2)
        (surface,) = self.shape(
            image=image,
            num_inference_steps=options["steps"],
            guidance_scale=options["guidance"],
            octree_resolution=options["octree_resolution"],
            generator=torch.Generator().manual_seed(seed),  # a `seed` keyword would be swallowed
            enable_pbar=False,
        )
        if surface is None:
            raise InvalidMesh("the decoder found no surface")
        mesh = _cleaned(surface, options["faces"])
        if not options["paint"]:
            return Result(mesh=Mesh(mesh.vertices, mesh.faces), received=received, crop=crop)
        stages = self.paint.models
        with reseeded(stages["delight_model"], seed), reseeded(stages["multiview_model"], seed) as views:
            mesh = self.paint(mesh, image=image)
        return Result(mesh=Mesh.from_trimesh(mesh), received=received, crop=crop, views=views)


def _cleaned(surface: Any, faces: int) -> Any:
    """Unwrapping the full mesh for paint can take an hour. Bare meshes are cleaned too, to have the same shape."""
    from hy3dgen.shapegen import DegenerateFaceRemover, FaceReducer, FloaterRemover

    with scratch_folder():
        return FaceReducer()(DegenerateFaceRemover()(FloaterRemover()(surface)), max_facenum=faces)
