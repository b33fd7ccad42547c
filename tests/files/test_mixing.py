from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from cuescope.scene.datasets import DatasetEntry, open_dataset
from cuescope.scene.files import mesh_from_memory
from cuescope.scene.files.assembly import joined, unshared
from cuescope.scene.mesh import Material
from cuescope.scene.mixing import mix_cube, mix_halves, mix_octants
from support.mesh_files import area, area_vectors, corners, volume

RED, BLUE = Material((1, 0, 0)), Material((0, 0, 1))


def painted(shape, material=RED):
    return replace(mesh_from_memory(shape), materials=(material,))


def cube(side, material=RED):
    return painted(trimesh.creation.box([side] * 3), material)


def area_in(mesh, colour):
    wanted = np.array([material.colour == colour for material in mesh.materials])
    return area(replace(mesh, faces=mesh.faces[wanted[mesh.face_materials]]))


def assert_closed(mesh):
    """A closed surface has the same volume from wherever it is measured."""
    assert np.allclose(area_vectors(mesh).sum(axis=0), 0, atol=1e-6)


@pytest.mark.parametrize("axis", range(3))
def test_halves_of_two_cubes(axis):
    mixed = mix_halves(cube(1), cube(0.5, BLUE), axis)
    assert (mixed.vertices[:, axis].min(), mixed.vertices[:, axis].max()) == (-0.25, 0.5)
    assert volume(mixed) == pytest.approx(0.5 + 0.0625)
    assert (area_in(mixed, RED.colour), area_in(mixed, BLUE.colour)) == pytest.approx((3 + 0.75, 0.75))
    assert_closed(mixed)


@given(st.integers(0, 1000))
def test_octants_of_turned_solids_match_boolean_operations(seed):
    rng = np.random.default_rng(seed)
    shapes = [trimesh.creation.torus(0.4, 0.2, 12, 8) if n % 2 else trimesh.creation.box() for n in range(8)]
    for shape in shapes:
        shape.apply_transform(trimesh.transformations.random_rotation_matrix(rng.random(3)))
        shape.apply_translation(rng.uniform(-0.1, 0.1, 3))
    cells = [trimesh.creation.box([2] * 3).apply_translation(2 * np.array(cell) - 1) for cell in np.ndindex(2, 2, 2)]
    mixed = mix_octants([painted(shape) for shape in shapes])
    pieces = [trimesh.boolean.intersection(pair) for pair in zip(shapes, cells, strict=True)]
    pieces = [piece for piece in pieces if not piece.is_empty]
    assert volume(mixed) == pytest.approx(sum(piece.volume for piece in pieces), rel=1e-4)
    assert area(mixed) == pytest.approx(trimesh.boolean.union(pieces, check_volume=False).area, rel=1e-4)
    assert_closed(mixed)


@given(st.integers(0, 1000))
def test_the_cube_is_pinned_to_a_corner(seed):
    mixed = mix_cube(cube(1), cube(0.7, BLUE), np.random.default_rng(seed))
    assert (volume(mixed), area(mixed)) == pytest.approx((8, 24))
    assert 0.4 <= (area_in(mixed, BLUE.colour) / 3) ** 0.5 / 2 <= 0.6


def _with_hole(mesh):
    return replace(mesh, faces=mesh.faces[corners(mesh).mean(axis=1)[:, 1] < 0.795])


def _some_flipped(mesh):
    return replace(mesh, faces=np.where(np.arange(len(mesh.faces))[:, None] % 5 == 0, mesh.faces[:, ::-1], mesh.faces))


DAMAGE = {
    "seams": unshared,
    "hole": _with_hole,
    "flipped faces": _some_flipped,
    "inside out": lambda mesh: replace(mesh, faces=mesh.faces[:, ::-1]),
    "doubled": lambda mesh: joined([mesh, mesh]),
    "overlapping part": lambda mesh: joined([mesh, cube(0.6)]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_imperfect_solids_are_capped(damage):
    ball = painted(trimesh.creation.icosphere(4, 0.8))
    mixed = mix_halves(DAMAGE[damage](ball), cube(0.1, BLUE), 0)
    cap = replace(mixed, faces=mixed.faces[(corners(mixed)[..., 0] == 0).all(axis=1)])
    assert area(cap) == pytest.approx(np.pi * 0.8**2 - 0.01, rel=0.01)


def test_an_open_bowl_is_not_filled():
    ball = painted(trimesh.creation.icosphere(3, 0.8))
    bowl = replace(ball, faces=ball.faces[corners(ball).mean(axis=1)[:, 1] < 0])
    assert area(mix_halves(bowl, replace(bowl), 0)) == pytest.approx(area(bowl))


def test_texture_coordinates_follow_the_cut():
    first = cube(1, Material(texture=np.full((2, 2, 3), 200, np.uint8)))
    first = replace(first, uv=(first.vertices[:, :2] + 0.5).astype(np.float32))
    mixed = mix_halves(first, cube(0.5, BLUE), 0)
    kept = mixed.faces[mixed.face_materials == mixed.materials.index(first.materials[0])]
    assert np.allclose(mixed.uv[kept], mixed.vertices[kept][..., :2] + 0.5)


def test_mixes_of_real_scans_are_closed_and_keep_their_textures(data):
    scans = [source.load() for source in open_dataset(DatasetEntry(folder=data / "gso", limit=8), 0).objects]
    for first, second in zip(scans[:4], scans[4:], strict=True):
        for mixed in (mix_halves(first, second, 1), mix_cube(first, second, np.random.default_rng(0))):
            assert {first.materials[0], second.materials[0]} <= set(mixed.materials)
            assert np.abs(area_vectors(mixed).sum(axis=0)).max() < 1e-3 * area(mixed)
    there, back = mix_halves(scans[0], scans[1], 2), mix_halves(scans[1], scans[0], 2)
    assert volume(there) + volume(back) == pytest.approx(volume(scans[0]) + volume(scans[1]), rel=1e-3)
