"""Non-rigid ICP: pulls a cage onto a surface while its stiffness falls (after Amberg, Romdhani and Vetter, 2007)."""

import numpy as np
from scipy import sparse

from cuescope.scene.fusion.evening import evened, neighbours
from cuescope.scene.fusion.queries import Surface
from cuescope.scene.mesh import Floats, Mesh

_STIFFNESSES = (2.0, 1.0, 0.5, 0.25, 0.1, 0.05)
_STEPS = 2  # for each stiffness
_SWEEPS = 20
_REACH = 2.0  # in clearances; a vertex farther from the surface spans a hole, and follows its neighbours
_ANCHORS = 3  # for each vertex of the cage, at most


def fitted(cage: Mesh, surface: Surface, wrap: Mesh, clearance: float) -> Mesh:
    """The cage on the surface. It is evened between stiffnesses, since shrinking crowds its triangles on ridges."""
    faces = len(cage.faces)
    count = min(len(wrap.vertices), _ANCHORS * len(cage.vertices))
    outside = wrap.vertices[np.sort(np.random.default_rng(0).choice(len(wrap.vertices), count, replace=False))]
    anchors = surface.closest(outside).points
    anchors = anchors[np.linalg.norm(anchors - outside, axis=1) < _REACH * clearance]
    for stiffness in _STIFFNESSES:
        cage = evened(cage, faces)
        for _ in range(_STEPS):
            cage = Mesh(cage.vertices + icp_step(cage, surface, anchors, _REACH * clearance, stiffness), cage.faces)
    return cage


def icp_step(cage: Mesh, surface: Surface, anchors: Floats, reach: float, stiffness: float) -> Floats:
    """Each vertex's move: towards its closest point, towards the anchors closest to its faces, and like its neighbours'.

    The anchors lie on the surface's outside. Without their pull, tips and rims would wear away.
    """
    pulls = surface.closest(cage.vertices).points - cage.vertices
    weights = (np.linalg.norm(pulls, axis=1, keepdims=True) < reach).astype(np.float64)
    held = Surface(cage).closest(anchors)
    shares = np.column_stack([1 - held.weights.sum(axis=1), held.weights]).astype(np.float64)
    places = (shares.ravel(), cage.faces[held.faces].ravel(), np.arange(0, shares.size + 1, 3))
    spread = sparse.csc_array(places, shape=(len(cage.vertices), len(anchors)))
    pulls = weights * pulls + spread @ (anchors - held.points)
    springs = stiffness * neighbours(cage)
    diagonal = weights + (spread.sum(axis=1) + springs.sum(axis=1))[:, None]
    moves = np.zeros_like(pulls)
    for _ in range(_SWEEPS):  # Jacobi's method, whose sums do not depend on a library's thread count
        moves = (pulls + springs @ moves) / diagonal
    return moves
