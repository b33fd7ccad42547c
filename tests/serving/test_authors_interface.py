import io

import numpy as np
import pytest
import trimesh
from PIL import Image

from cuescope.harness.clients import ModelEntry, open_service
from cuescope.scene.camera import Camera
from cuescope.scene.colour import to_srgb_bytes
from cuescope.scene.files import mesh_from_glb
from cuescope.scene.images import decode_image
from cuescope.scene.kernels.raster import rasterise
from cuescope.server import Mesh
from support.models import disc_png, write_model

SQUARE = {"vertices": [(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)], "faces": [(0, 1, 2), (0, 2, 3)]}


def test_every_srgb_level_survives_the_glb():
    levels = np.arange(256, dtype=np.uint8)[:, None].repeat(3, axis=1)
    vertices = np.random.default_rng(0).random((256, 3))
    faces = (np.arange(256)[:, None] + np.arange(3)) % 256
    for colours in (levels, levels / 255):
        mesh = mesh_from_glb(Mesh(vertices, faces, colours).to_glb())
        assert np.array_equal(to_srgb_bytes(mesh.vertex_colours), levels)


def test_a_trimesh_texture_keeps_its_way_up():
    texture = Image.fromarray(np.uint8([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (90, 90, 90)]])).resize((64, 64), 0)
    visual = trimesh.visual.TextureVisuals(uv=[(0, 0), (1, 0), (1, 1), (0, 1)], image=texture)
    mesh = mesh_from_glb(Mesh.from_trimesh(trimesh.Trimesh(**SQUARE, visual=visual)).to_glb())
    picture = rasterise(mesh, Camera(orthographic=True, fill=1), 2).colour
    assert np.array_equal(picture, np.asarray(texture)[::32, ::32])


def test_a_bare_mesh_stays_bare():
    assert not mesh_from_glb(Mesh.from_trimesh(trimesh.Trimesh(**SQUARE)).to_glb()).has_colour


@pytest.mark.parametrize(("front", "extent"), [("-y", (1, 3, -2)), ("+y", (1, 3, 2))])
def test_reframing_keeps_faces_pointing_outwards(front, extent):
    box = trimesh.creation.box(bounds=[(0, 0, 0), (1, 2, 3)])
    glb = Mesh.from_trimesh(box).reframed(right="+x", up="+z", front=front).to_glb()
    turned = trimesh.load_mesh(io.BytesIO(glb), file_type="glb")
    assert turned.bounds.sum(axis=0) == pytest.approx(extent)
    assert turned.volume == pytest.approx(6)


def test_all_parts_of_a_result_arrive(tmp_path):
    source = """
import numpy as np
from cuescope.server import DepthView, Result
class Model:
    def setup(self, setup): pass
    def generate(self, image, seed, options):
        image.putpixel((0, 0), (1, 2, 3, 4))
        depth = np.array([[np.random.rand(), np.inf], [seed, options["level"]]])
        views = [image.resize((size, size)) for size in range(1, 13)]
        top = DepthView("top", views[1], depth, 1.5, 2)
        return Result(received=image, crop=(-1, 2, 30.5, 40), views=views, depth_views=[top])
"""
    entry = ModelEntry(
        name="x", folder=write_model(tmp_path / "x", source, "options: {level: 1}"), options={"level": 5}
    )
    with open_service(entry, tmp_path / "logs") as service:
        reply = service.endpoints[0].generate(disc_png(), 9)
    [view] = reply.depth_views
    assert (reply.mesh, reply.crop) == (None, (-1, 2, 30.5, 40))
    assert (view.name, view.half_width, view.distance) == ("top", 1.5, 2)
    assert np.array_equal(view.depth, np.float32([[np.random.RandomState(9).rand(), np.inf], [9, 5]]))
    assert tuple(decode_image(reply.received)[0, 0]) == (1, 2, 3, 4)
    assert [len(decode_image(png)) for png in reply.views] == list(range(1, 13))


def test_an_editor_gets_its_options_and_reference(tmp_path):
    source = """
class Model:
    def setup(self, setup): pass
    def edit(self, image, seed, options, reference):
        image.putpixel((0, 0), (options["red"], options["green"], reference.width if reference else seed, 255))
        return image
"""
    folder = write_model(tmp_path / "x", source, "kind: editor\noptions: {red: 1, green: 2}")
    with open_service(ModelEntry(name="x", folder=folder, options={"red": 10}), tmp_path / "logs") as service:
        edit = service.endpoints[0].edit
        assert tuple(decode_image(edit(disc_png(), 7, {"green": 20}, disc_png(size=30)))[0, 0]) == (10, 20, 30, 255)
        assert tuple(decode_image(edit(disc_png(), 7, {}, None))[0, 0]) == (10, 2, 7, 255)
