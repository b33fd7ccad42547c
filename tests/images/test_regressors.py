"""OpenLRM's and SF3D's adapters, on stand-ins that answer with the probe in upstream's own frame."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from cuescope.server.mesh import InvalidMesh
from support import probe
from support.adapters import assert_shows_cutout, cutout, write


class Lrm(torch.nn.Linear):
    """Its field is the probe's three arms, posed for whichever camera it is given."""

    def __init__(self, width):
        super().__init__(width, 1)
        self.synthesizer = SimpleNamespace(forward_grid=self.forward_grid, forward_points=self.forward_points)

    def forward_planes(self, image, camera):
        assert not torch.is_grad_enabled()
        self.image, self.camera = image, camera
        return camera[0, :12].reshape(3, 4)[:, :3]

    def forward_points(self, planes, points):
        seen = (points @ planes) / torch.tensor(probe.REACH, dtype=torch.float32)
        depth = torch.minimum(seen.min(dim=-1).values + 0.3, 1 - seen.clamp(min=0).norm(dim=-1))
        return {"sigma": 3 + depth[..., None], "rgb": torch.tensor(probe.COLOURS / 255)[seen.argmax(dim=-1)]}

    def forward_grid(self, planes, grid_size):
        points = torch.stack(torch.meshgrid(*[torch.linspace(-1, 1, grid_size)] * 3, indexing="ij"), dim=-1)
        return self.forward_points(planes, points[None])


def marching_cubes(field, level):
    from skimage.measure import marching_cubes

    return marching_cubes(field, level)[:2] if field.max() > level else (np.empty((0, 3)),) * 2


@pytest.fixture
def openlrm(bench):
    openlrm = bench("openlrm")
    openlrm.module("openlrm.models.modeling_lrm", ModelLRM=Lrm)
    openlrm.library("accelerate", PartialState=dict)
    openlrm.library("mcubes", marching_cubes=marching_cubes)
    openlrm.files = openlrm.weights("zxhezexin/openlrm-mix-base-1.1")
    write(openlrm.files / "config.json", '{"width": 2}')
    yield openlrm
    torch._dynamo.config.disable = False


def test_openlrm(openlrm):
    save_file(Lrm(2).state_dict(), openlrm.files / "model.safetensors")
    result = openlrm.load().generate(cutout(), mesh_size=40)
    probe.assert_is_probe(result.mesh, tolerance=0.01)
    assert_shows_cutout(result, background=255, fill=0.8)
    network = openlrm.model.network
    assert network.camera[0, [3, 7, 11, 12, 13, 14, 15]].tolist() == [0, -2, 0, 0.75, 0.75, 0.5, 0.5]
    assert network.image.shape == (1, 3, 336, 336)
    assert np.abs(network.image[0].permute(1, 2, 0).numpy() * 255 - result.received).max() <= 0.51


def test_openlrm_reports_an_empty_field(openlrm):
    torch.save(Lrm(2).state_dict(), openlrm.files / "pytorch_model.bin")
    with pytest.raises(InvalidMesh, match="no surface"):
        openlrm.load().generate(cutout(), mesh_size=8, threshold=100)


def test_openlrm_refuses_another_networks_checkpoint(openlrm):
    save_file({"weight": torch.ones(1, 2)}, openlrm.files / "model.safetensors")
    with pytest.raises(ValueError, match="lacks 1 of the network's weights, such as bias"):
        openlrm.load()


class Sf3d(torch.nn.Module):
    def prepare_image(self, image):
        flat = Image.alpha_composite(Image.new("RGBA", (512, 512), (128, 128, 128)), image.resize((512, 512)))
        return None, torch.from_numpy(np.array(flat)[..., :3]) / 255

    def run_image(self, image, bake_resolution, remesh):
        import trimesh

        assert (image.mode, bake_resolution, remesh) == ("RGBA", 1024, "none")
        # Upstream's camera is on +X with +Z up, and it turns the mesh twice before it returns it.
        mesh = probe.textured(probe.seen_from((1.6, 0, 0), up=(0, 0, 1)))
        for degrees, axis in ((-90, (1, 0, 0)), (90, (0, 1, 0))):
            mesh.apply_transform(trimesh.transformations.rotation_matrix(np.radians(degrees), axis))
        return mesh, {}


def test_sf3d(bench):
    import trimesh

    sf3d = bench("sf3d")
    sf3d.module("sf3d.system", SF3D=SimpleNamespace(from_pretrained=lambda path, config_name, weight_name: Sf3d()))
    result = sf3d.load().generate(cutout())
    probe.assert_is_probe(result.mesh)
    assert_shows_cutout(result, background=128, fill=0.85)

    sf3d.model.network.run_image = lambda *args, **kwargs: (trimesh.Trimesh(), {})
    with pytest.raises(InvalidMesh, match="empty"):
        sf3d.generate(cutout()).mesh.to_glb()
