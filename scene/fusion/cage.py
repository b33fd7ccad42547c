"""A closed surface a little way outside a mesh: a level set of the distance to it, as in Sellan et al. (2022)."""

import itertools

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cuescope.scene.base_colour import Singles
from cuescope.scene.files.assembly import compacted
from cuescope.scene.fusion.evening import evened
from cuescope.scene.fusion.native import require_open3d
from cuescope.scene.fusion.queries import Surface
from cuescope.scene.mesh import Floats, Mesh
from cuescope.scene.pieces import connected, face_areas

CLEARANCE = 0.8  # in cells; above a half, so that no sheet can slip between two nodes
SMALL_PIECE = 0.02  # of the area of the largest piece
_BORDER = 2  # cells around the mesh's box
_OCTANTS = np.array(list(itertools.product((0, 1), repeat=3)))
_FIRST_BLOCK = 8  # cells
_MOST_ROUNDS, _SETTLING_ROUNDS = 16, 2


def wrapping(surface: Surface, low: Floats, high: Floats, cell: float) -> Mesh:
    """A fine, closed manifold around what lies in this box, without hidden surfaces or small loose pieces."""
    origin = low - _BORDER * cell
    shape = np.ceil((high - low) / cell).astype(int) + 2 * _BORDER + 1
    field = _distances(surface, origin, shape, cell) - np.float32(CLEARANCE)
    field[np.abs(field) < 0.01] = -0.01  # a vertex on a node would be shared by several edges
    spaces, _ = ndimage.label(np.pad((field > 0) & ~_surrounded(surface, origin, shape, cell), 1, constant_values=True))
    field = np.pad(field, 1, constant_values=1)
    field[(spaces != spaces[0, 0, 0]) & (field > 0)] = -1
    open3d = require_open3d()
    volume = open3d.core.Tensor(np.ascontiguousarray(field.T))
    level = open3d.t.geometry.TriangleMesh.create_isosurfaces(volume)
    vertices = (level.vertex.positions.numpy().astype(np.float64) - 1) * cell + origin
    return _without_small_pieces(Mesh(vertices, level.triangle.indices.numpy()[:, ::-1].astype(np.int32)))


def cage_on(wrap: Mesh, faces: int) -> Mesh:
    """Even triangles on the wrapping: this many, unless its handles need more."""
    cage, surface, settled = wrap, Surface(wrap), 0
    for _ in range(_MOST_ROUNDS):
        cage = evened(cage, faces)
        cage = Mesh(surface.closest(cage.vertices).points, cage.faces)
        settled += abs(len(cage.faces) - faces) <= 1
        if settled > _SETTLING_ROUNDS:
            break
    return cage


def _distances(surface: Surface, origin: Floats, shape: NDArray[np.int_], cell: float) -> Singles:
    """In cells, and exact as far out as the level set needs. Blocks of nodes farther out are skipped whole."""
    reach, size = CLEARANCE + 1, _FIRST_BLOCK
    blocks = np.argwhere(np.ones(-(-shape // size), bool)) * size
    while size > 1:
        middles = origin + (blocks + (size - 1) / 2) * cell
        near = blocks[surface.distances(middles) / cell < reach + np.sqrt(3) * (size - 1) / 2]
        size //= 2
        blocks = (near[:, None] + _OCTANTS * size).reshape(-1, 3)
    nodes = blocks[(blocks < shape).all(axis=1)]
    field = np.full(shape, reach, np.float32)
    field[tuple(nodes.T)] = np.minimum(surface.distances(origin + nodes * cell) / cell, reach)
    return field


def _surrounded(surface: Surface, origin: Floats, shape: NDArray[np.int_], cell: float) -> NDArray[np.bool_]:
    """Nodes from which most of the six axis rays cross the surface an odd number of times. This caps holes."""
    votes = np.zeros(shape, np.uint8)
    for axis in range(3):
        along = np.moveaxis(votes, axis, -1)
        starts = np.insert(np.argwhere(np.ones(along.shape[:2], bool)), axis, 0, axis=1)
        rays, distances = surface.crossings(origin + starts * cell, np.eye(3)[axis])
        steps = np.ceil(distances / cell)
        crossed = np.zeros((len(starts), shape[axis]), np.uint8)
        within = steps < shape[axis]
        np.add.at(crossed, (rays[within], steps[within].astype(np.intp)), 1)
        behind = (np.cumsum(crossed, axis=1, dtype=np.uint8) & 1).reshape(along.shape)
        along += behind + (behind ^ behind[..., -1:])
    return votes > 3


def _without_small_pieces(wrap: Mesh) -> Mesh:
    """Parts that touch share a wrapping, so an eye or a wheel stays with its body however small it is."""
    pieces = connected(len(wrap.vertices), wrap.faces)[wrap.faces[:, 0]]
    areas = np.bincount(pieces, face_areas(wrap))
    return compacted(Mesh(wrap.vertices, wrap.faces[areas[pieces] >= SMALL_PIECE * areas.max()]))
