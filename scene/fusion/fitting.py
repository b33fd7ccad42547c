"""Non-rigid ICP: pulls a cage onto a surface while its stiffness falls (after Amberg, Romdhani and Vetter, 2007)."""

import numpy as np
from scipy import sparse

from cuescope.scene.files.assembly import vertex_normals
from cuescope.scene.fusion.evening import evened, neighbours
from cuescope.scene.fusion.queries import Surface
from cuescope.scene.mesh import Floats, Mesh

# Each stage's stiffness, and the gap that it aims for, in clearances. The last gap keeps a sheet's two sides apart.
_STAGES = ((2.0, 0.8), (1.0, 0.6), (0.5, 0.4), (0.25, 0.2), (0.1, 0.1), (0.05, 0.02))
_STEPS = 2  # in each stage
_SWEEPS = 20
_REACH = 2.0  # in clearances; a vertex farther from the surface spans a hole
_ANCHORS = 4  # for each vertex of the cage, at most


def fitted(cage: Mesh, surface: Surface, wrap: Mesh, clearance: float) -> Mesh:
    """The cage on the surface. It is evened at each stage, since shrinking crowds its triangles on ridges."""
    faces, reach = len(cage.faces), _REACH * clearance
    outside = wrap.vertices[np.sort(np.random.default_rng(0).permutation(len(wrap.vertices))[: _ANCHORS * faces // 2])]
    feet = surface.closest(outside).points
    near = np.linalg.norm(outside - feet, axis=1) < reach
    for stiffness, gap in _STAGES:
        cage = evened(cage, faces)
        anchors = (feet + gap * (outside - feet))[near]
        for _ in range(_STEPS):
            cage = _icp_step(cage, surface, anchors, stiffness, gap * clearance, reach)
    return cage


def _icp_step(cage: Mesh, surface: Surface, anchors: Floats, stiffness: float, gap: float, reach: float) -> Mesh:
    """Moves each vertex towards its closest point and its faces' anchors, and like its neighbours.

    The anchors are spread over the surface's outside. Without their pull, tips and rims would wear away.
    """
    links = neighbours(cage)
    degrees = links.sum(axis=1)[:, None]
    closest = surface.closest(cage.vertices).points
    spanning = np.linalg.norm(closest - cage.vertices, axis=1, keepdims=True) > reach
    goals = np.where(spanning, links @ cage.vertices / degrees, closest + gap * vertex_normals(cage))

    held = Surface(cage).closest(anchors)
    shares = np.column_stack([1 - held.weights.sum(axis=1), held.weights]).astype(np.float64)
    places = (shares.ravel(), cage.faces[held.faces].ravel(), np.arange(0, shares.size + 1, 3))
    spread = sparse.csc_array(places, shape=(len(cage.vertices), len(anchors)))

    pulls = goals - cage.vertices + spread @ (anchors - held.points)
    diagonal = 1 + spread.sum(axis=1)[:, None] + stiffness * degrees
    moves = np.zeros_like(pulls)
    for _ in range(_SWEEPS):  # Jacobi's method, whose sums do not depend on a library's thread count
        moves = (pulls + stiffness * (links @ moves)) / diagonal
    return Mesh(cage.vertices + moves, cage.faces)
