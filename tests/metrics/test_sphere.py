from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from cuescope.scene.errors import MeshError
from cuescope.scene.mesh import Mesh
from cuescope.scene.sphere import enclosing_sphere, normalised, smallest_sphere
from support.solids import ball, box, crank, joined, pose


@given(st.integers(0, 1000), st.integers(2, 60), st.sampled_from([(1, 1, 1), (1, 1, 0), (1, 0, 0)]))
def test_smallest_sphere_agrees_with_a_general_solver(seed, count, flattening):
    points = np.random.default_rng(seed).normal(size=(count, 3)) * flattening
    outside = {"type": "ineq", "fun": lambda x: x[3] - ((points - x[:3]) ** 2).sum(axis=1)}
    expected = minimize(lambda x: x[3], [0, 0, 0, 50], constraints=outside, tol=1e-10).fun ** 0.5
    centre, radius = smallest_sphere(points)
    assert radius == pytest.approx(expected, rel=1e-5)
    assert np.linalg.norm(points - centre, axis=1).max() <= radius * (1 + 1e-12)


@given(st.integers(0, 1000), st.sampled_from([1e-6, 1, 1e6]))
def test_a_box_has_its_half_diagonal_however_it_lies(seed, scale):
    shift = np.array([300, -20, 7]) * scale
    centre, radius = enclosing_sphere(box((2, 3, 6)).transformed(pose(seed, scale, shift)))
    assert radius == pytest.approx(3.5 * scale)
    assert centre == pytest.approx(shift)


@pytest.mark.parametrize("distance", [1.5, 10, 1e5])
def test_far_specks_do_not_count(distance):
    mesh = joined(ball(), ball(0.03, (distance, 0, 0), 1), ball(0.02, (0, -distance, 0), 1))
    centre, radius = enclosing_sphere(mesh)
    assert (*centre, radius) == pytest.approx((0, 0, 0, 1), abs=1e-9)


def test_large_near_or_attached_parts_count():
    assert enclosing_sphere(joined(ball(), ball(0.5, (4.5, 0, 0))))[1] == pytest.approx(3)
    assert enclosing_sphere(joined(ball(), ball(0.05, (1.1, 0, 0))))[1] == pytest.approx(1.075)
    assert enclosing_sphere(joined(ball(), box((3, 0.001, 0.001), (2.5, 0, 0))))[1] == pytest.approx(2.5)


def test_loose_triangles_are_one_body():
    corners = ball(subdivisions=3).vertices[ball(subdivisions=3).faces]
    shrunk = (0.999 * corners + 0.001 * corners.mean(axis=1, keepdims=True)).reshape(-1, 3)
    soup = Mesh(shrunk, np.arange(len(shrunk), dtype=np.int32).reshape(-1, 3))
    assert enclosing_sphere(joined(soup, box((0.01,) * 3, (9, 0, 0))))[1] == pytest.approx(1, abs=1e-3)


def test_vertices_and_faces_without_area_do_not_count():
    mesh = crank()
    stray = Mesh(
        np.vstack([mesh.vertices, [[50, 0, 0], [0, 60, 0]]]), np.vstack([mesh.faces, [0, 0, len(mesh.vertices)]])
    )
    assert enclosing_sphere(stray)[1] == enclosing_sphere(mesh)[1]
    assert np.linalg.norm(normalised(mesh).vertices, axis=1).max() == pytest.approx(1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"faces": np.empty((0, 3), np.int32)}, "no faces"),
        ({"faces": np.array([[0, 1, 8]])}, "lacks"),
        ({"vertices": np.full((8, 3), np.nan)}, "NaN"),
        ({"vertices": np.ones((8, 3))}, "no area"),
    ],
)
def test_no_surface_is_refused(change, cause):
    with pytest.raises(MeshError, match=cause):
        enclosing_sphere(replace(box(), **change))
