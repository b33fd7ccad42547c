from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from cuescope.scene.errors import InputError, MeshError
from cuescope.scene.files import load_mesh
from cuescope.scene.fusion import fuse, refine, render_views
from cuescope.scene.fusion.native import SurfaceQueries
from cuescope.scene.fusion.refinement import CLEARANCE, cage_on, wrapping
from cuescope.scene.mesh import Material, Mesh
from cuescope.scene.sphere import normalised
from support.fusing import box_distances, coloured_by_place
from support.solids import as_trimesh, ball, joined, plain

pytestmark = pytest.mark.usefixtures("open3d")


def closed_and_even(mesh, faces):
    """Judged by trimesh, after it has merged coincident vertices as an importer would."""
    shape = trimesh.Trimesh(mesh.vertices, mesh.faces)
    assert len(shape.vertices) == len(mesh.vertices)
    assert shape.is_watertight and shape.is_winding_consistent and shape.volume > 0
    assert abs(len(shape.faces) - faces) <= 0.05 * faces
    assert shape.edges_unique_length.std() < 0.25 * shape.edges_unique_length.mean()
    return shape


@pytest.mark.parametrize(("faces", "error"), [(100, 0.1), (1001, 0.01), (8000, 0.002)])
def test_a_ball_of_uneven_triangles_stays_that_ball(faces, error):
    centre, radius = np.array([4e3, -2e3, 10]), 25
    globe = trimesh.creation.uv_sphere(radius, count=[128, 64]).apply_translation(centre)
    mesh = refine(plain(globe), faces)
    shape = closed_and_even(mesh, faces)
    outwards = (mesh.vertices - centre) / radius
    assert np.abs(np.linalg.norm(outwards, axis=1) - 1).max() < error
    assert np.degrees(shape.face_angles.min()) > 25
    assert (mesh.normals * outwards).sum(axis=1).min() > 0.95
    assert not mesh.has_colour


def test_a_ring_keeps_its_hole_and_volume():
    shape = closed_and_even(refine(plain(trimesh.creation.torus(1, 0.3, 96, 48)), 2000), 2000)
    assert shape.euler_number == 0
    assert shape.volume == pytest.approx(2 * np.pi**2 * 0.3**2, rel=0.02)


def test_the_cage_encloses_the_mesh_and_the_fit_removes_the_clearance():
    half_sides, cell = np.array([0.7, 0.3, 0.5]), 0.035
    box = plain(trimesh.creation.box(2 * half_sides))
    cage = cage_on(wrapping(SurfaceQueries(box), -half_sides, half_sides, cell), 2000)
    around = box_distances(trimesh.sample.sample_surface(closed_and_even(cage, 2000), 20_000, seed=0)[0], half_sides)
    assert np.mean(around > 0) > 0.995
    assert np.median(around) == pytest.approx(CLEARANCE * cell, rel=0.02)
    assert np.abs(box_distances(refine(box, 2000).vertices, half_sides)).mean() < 0.1 * CLEARANCE * cell


def test_small_loose_pieces_go_but_large_and_attached_ones_stay():
    parts = [ball(), ball(0.5, (2.5, 0, 0)), ball(0.12, (0, 1.1, 0)), ball(0.1, (1.4, 0.8, 0)), ball(0.02, (0, 0, 90))]
    mesh = refine(joined(*parts), 3000)
    assert closed_and_even(mesh, 3000).euler_number == 4
    assert mesh.vertices.max(axis=0) == pytest.approx([3, 1.22, 1], abs=0.04)
    assert np.linalg.norm(mesh.vertices - (1.4, 0.8, 0), axis=1).min() > 0.4


@pytest.mark.parametrize("fault", ["holed", "flipped", "unwelded", "hollow", "doubled"])
def test_a_faulty_ball_becomes_a_solid_one(fault):
    whole = ball(subdivisions=3)
    vertices, faces = whole.vertices, whole.faces
    mesh = {
        "holed": Mesh(vertices, faces[vertices[faces, 1].max(axis=1) < 0.93]),
        "flipped": Mesh(vertices, np.concatenate([faces[::2, ::-1], faces[1::2]])),
        "unwelded": Mesh(vertices[faces.ravel()], np.arange(faces.size, dtype=np.int32).reshape(-1, 3)),
        "hollow": joined(*(ball(radius, subdivisions=3) for radius in (1, 0.9, 0.8, 0.7))),
        "doubled": Mesh(vertices, np.concatenate([faces, faces[:, ::-1], faces[:, [0, 0, 1]]])),
    }[fault]
    shape = closed_and_even(refine(mesh, 1000), 1000)
    assert shape.euler_number == 2
    assert shape.volume == pytest.approx(as_trimesh(whole).volume, rel=0.03)


def test_a_sheet_becomes_a_thin_solid():
    square = Mesh(np.array([[0.0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]), np.array([[0, 1, 2], [0, 2, 3]], np.int32))
    shape = closed_and_even(refine(square, 2000), 2000)
    assert shape.area == pytest.approx(2, rel=0.05)
    assert shape.extents == pytest.approx([1, 1, 0], abs=0.04)


def test_vertex_colours_are_carried_over():
    mesh = refine(coloured_by_place(ball()), 1000)
    assert np.abs(mesh.vertex_colours - (0.5 + mesh.vertices / 2)).max() < 0.02


def test_a_fine_texture_is_averaged_in_linear_light():
    sphere = ball()
    noise = np.random.default_rng(0).integers(0, 2, (512, 512, 1), np.uint8) * np.array([255, 0, 0], np.uint8)
    noise[:256, :, 2] = 255  # blue in the top half
    uv = (0.5 + sphere.vertices[:, :2] * [0.49, -0.49]).astype(np.float32)
    mesh = refine(replace(sphere, uv=uv, materials=(Material(texture=noise),)), 1000)
    red, _, blue = mesh.vertex_colours.T
    assert red.mean() == pytest.approx(0.5, abs=0.02) and red.std() < 0.15
    assert blue[mesh.vertices[:, 1] > 0.2].min() > 0.99 and blue[mesh.vertices[:, 1] < -0.2].max() < 0.01


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.integers(300, 1500))
def test_any_heap_of_boxes_is_closed(seed, faces):
    rng = np.random.default_rng(seed)
    poses = [trimesh.transformations.random_rotation_matrix(rng.random(3)) for _ in range(5)]
    boxes = [trimesh.creation.box(rng.uniform(0.01, 1, 3), pose).apply_translation(rng.random(3)) for pose in poses]
    shape = as_trimesh(refine(joined(*map(plain, boxes)), faces))
    assert shape.is_volume and abs(len(shape.faces) - faces) <= 0.05 * faces


def test_bad_requests_are_refused():
    mesh = ball(subdivisions=1)
    for faces in (99, 200_001):
        with pytest.raises(InputError, match="100 to 200,000 faces"):
            refine(mesh, faces)
    with pytest.raises(MeshError, match="NaN"):
        refine(Mesh(mesh.vertices * [1, np.nan, 1], mesh.faces), 500)
    with pytest.raises(MeshError, match="no faces"):
        refine(Mesh(mesh.vertices, mesh.faces[:0]), 500)
    crumbs = joined(*(ball(0.01, centre, 0) for centre in np.ndindex(4, 4, 4)))
    with pytest.raises(MeshError, match="too many handles or pieces"):
        refine(crumbs, 100)


@pytest.mark.parametrize("name", ["trellis_elephant", "trellis_platypus", "trellis_tiger"])
@pytest.mark.parametrize("views", [None, 4])
def test_generated_and_fused_meshes(data, name, views):
    mesh = normalised(load_mesh(data / "generated" / name / "mesh.glb"))
    if views:
        mesh = fuse(render_views(mesh, views, 96))
    shape = closed_and_even(refine(mesh, 3000), 3000)
    assert shape.bounds == pytest.approx(as_trimesh(mesh).bounds, abs=0.06)
