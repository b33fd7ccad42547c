from dataclasses import replace

import numpy as np
import pytest

from cuescope.scene.camera import Camera
from cuescope.scene.colour import to_linear
from cuescope.scene.kernels.raster import rasterise
from cuescope.scene.mesh import Material, Mesh
from cuescope.scene.sphere import normalised
from support.solids import ball, box, crank, joined

FLAT = Camera(fill=1, orthographic=True)
SQUARE = Mesh(
    np.array([[-1.0, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]]),
    np.array([[0, 2, 1], [0, 3, 2]], np.int32),
    uv=np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32),
)
TEXTURE = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)


@pytest.mark.parametrize("camera", [Camera(33, 21), Camera(200, -40, fov=70), Camera(75, 10, orthographic=True)])
def test_depth_agrees_with_open3d(open3d, camera):
    floor = box((40, 0.1, 40), (0, -6 if camera.elevation < 0 else -0.7, 0))  # it reaches behind the camera
    mesh, size = joined(normalised(crank()), floor), 96
    steps = ((np.arange(size) + 0.5) / size * 2 - 1) * camera.half_width
    across = steps[None, :, None] * camera.axes[0] - steps[:, None, None] * camera.axes[1]
    origins, directions = (across, 0 * across) if camera.orthographic else (0 * across, across)
    scene = open3d.t.geometry.RaycastingScene()
    scene.add_triangles(mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32))
    rays = np.dstack([camera.position + origins, directions - camera.axes[2]]).astype(np.float32)
    expected = scene.cast_rays(rays)["t_hit"].numpy()
    assert np.isclose(rasterise(mesh, camera, size).depth, expected, rtol=1e-4).mean() > 0.9995


@pytest.mark.parametrize("orthographic", [False, True])
def test_the_unit_sphere_fills_its_share_of_the_frame(orthographic):
    view = rasterise(ball(subdivisions=5), Camera(10, 50, orthographic=orthographic), 256)
    assert view.mask.mean() == pytest.approx(np.pi * 0.75**2 / 4, rel=2e-3)
    assert np.linalg.norm(view.points(), axis=1) == pytest.approx(1, abs=1e-3)
    assert (view.colour[~view.mask] == 255).all()


def test_edges_through_pixel_centres_leave_no_cracks():
    assert rasterise(box((2, 2, 1), subdivisions=5), FLAT, 16).depth == pytest.approx(FLAT.distance - 0.5)


def test_a_texture_comes_back_upright_and_exact_from_both_sides():
    mesh = replace(SQUARE, materials=(Material(texture=TEXTURE),))
    assert np.array_equal(rasterise(mesh, FLAT, 8).colour, TEXTURE)
    assert np.array_equal(rasterise(mesh, replace(FLAT, azimuth=180), 8).colour, TEXTURE[:, ::-1])


@pytest.mark.parametrize(("wrap", "mode"), [("repeat", "wrap"), ("clamp", "edge"), ("mirror", "symmetric")])
def test_wrapping(wrap, mode):
    mesh = replace(SQUARE, uv=SQUARE.uv * 3 - 1, materials=(Material(texture=TEXTURE, wrap=(wrap, wrap)),))
    assert np.array_equal(rasterise(mesh, FLAT, 24).colour, np.pad(TEXTURE, ((8, 8), (8, 8), (0, 0)), mode))


def test_colours_multiply_in_linear_light_and_materials_keep_their_faces():
    grey = float(to_linear(180 / 255))
    materials = (Material(colour=(1, 0, 0)), Material(), Material(colour=(2 * grey,) * 3))
    mesh = replace(SQUARE, vertex_colours=np.full((4, 3), 0.5), materials=materials, face_materials=np.array([2, 0]))
    colour = rasterise(mesh, FLAT, 8).colour
    assert (colour[0, -1].tolist(), colour[-1, 0].tolist()) == ([180, 180, 180], [188, 0, 0])
