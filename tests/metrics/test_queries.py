import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree

from cuescope.metrics.surface.sampling import samples_at
from cuescope.scene.kernels.nearest import nearest
from cuescope.scene.kernels.rays import blocked, crossings
from cuescope.scene.kernels.tree import point_tree, triangle_tree
from cuescope.scene.mesh import Mesh
from support.solids import ball, bent, crank, joined


@given(st.integers(0, 100), st.sampled_from([1, 2, 15, 16, 17, 256, 257, 5000]), st.sampled_from([0, 1, 8]))
def test_nearest_points_agree_with_scipy(seed, count, decimals):
    rng = np.random.default_rng(seed)
    points, queries = rng.normal(size=(count, 3)).round(decimals), rng.normal(size=(200, 3)) * 2
    found = nearest(point_tree(points), queries)
    assert found.distances == pytest.approx(cKDTree(points).query(queries)[0], abs=1e-5)
    assert found.positions == pytest.approx(points[found.items], abs=1e-6)


def test_distances_and_rays_agree_with_open3d(open3d):
    rng = np.random.default_rng(0)
    slivers = Mesh(rng.normal(size=(90, 1)) * [1, 1, 1] + 1e-3 * rng.normal(size=(90, 3)), np.arange(90).reshape(-1, 3))
    mesh = joined(bent(crank()), ball(0.5), slivers)
    tree, scene = triangle_tree(mesh.vertices, mesh.faces), open3d.t.geometry.RaycastingScene()
    scene.add_triangles(mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32))
    origins, directions = rng.normal(size=(2, 3000, 3)).astype(np.float32)

    found = nearest(tree, origins)
    assert found.distances == pytest.approx(scene.compute_distance(origins).numpy(), abs=2e-4)
    assert found.positions == pytest.approx(samples_at(mesh, found.items, found.weights).points, abs=1e-5)
    expected = scene.count_intersections(np.hstack([origins, directions])).numpy()
    assert (np.bincount(crossings(tree, origins, directions)[0], minlength=3000) == expected).mean() > 0.998
    assert (blocked(tree, origins, directions) == (expected > 0)).mean() > 0.998


def test_a_ray_along_an_axis_meets_every_shell():
    mesh = joined(*(ball(radius, subdivisions=2) for radius in range(1, 21)))
    _, steps = crossings(
        triangle_tree(mesh.vertices, mesh.faces), np.array([[0.013, 0.007, -30]]), np.array([0, 0, 1.0])
    )
    assert np.sort(steps) == pytest.approx([*range(-50, -30), *range(10, 30)], abs=0.01)
