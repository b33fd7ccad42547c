"""Turns any mesh into a closed one with a chosen number of even triangles, by fitting a cage to it.

The cage is a level set of the distance to the mesh (Sellan et al., 2022). Non-rigid ICP fits it while its stiffness
falls (after Amberg, Romdhani and Vetter, 2007).
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse

from cuescope.scene.base_colour import base_colour
from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.errors import MeshError
from cuescope.scene.files.assembly import compacted, vertex_normals
from cuescope.scene.fusion.native import SurfaceQueries, require_open3d
from cuescope.scene.fusion.remeshing import ideal_edge, neighbours, remeshed, summed_at_corners
from cuescope.scene.mesh import Floats, Material, Mesh, Singles
from cuescope.scene.pieces import connected, face_areas
from cuescope.scene.sphere import enclosing_sphere

_CELL = 0.4  # of the ideal edge
_LARGEST_CELL = 0.1
_MOST_NODES = 2**24
_COARSENINGS = 6
_TOLERANCE = 0.05  # of the number of faces
_COLOUR_SAMPLES = np.array([[7, 1, 1], [1, 7, 1], [1, 1, 7], [5, 2, 2], [2, 5, 2], [2, 2, 5]]) / 9
CLEARANCE = 0.8  # in cells; above a half, so that no sheet can slip between two nodes
SMALL_PIECE = 0.02  # of the area of the largest piece
_BORDER = 2  # cells around the mesh's box
_OCTANTS = np.array(list(itertools.product((0, 1), repeat=3)))
_FIRST_BLOCK = 8  # cells
_MOST_ROUNDS, _SETTLING_ROUNDS = 16, 2
# Each stage's stiffness, and the gap that it aims for, in clearances. The last gap keeps a sheet's two sides apart.
_STAGES = ((2.0, 0.8), (1.0, 0.6), (0.5, 0.4), (0.25, 0.2), (0.1, 0.1), (0.05, 0.02))
_STEPS = 2  # in each stage
_SWEEPS = 20
_REACH = 2.0  # in clearances; a vertex farther from the surface spans a hole
_ANCHORS = 4  # for each vertex of the cage, at most


def refined(mesh: Mesh, faces: int) -> Mesh:
    centre, radius = enclosing_sphere(mesh)
    surface = SurfaceQueries(_near_unit_sphere(replace(mesh, vertices=(mesh.vertices - centre) / radius)))
    for wrap, cell in _wrappings(surface, faces):
        cage = cage_on(wrap, faces)
        if _near_enough(cage, faces) and _near_enough(fit := fitted(cage, surface, wrap, CLEARANCE * cell), faces):
            result = Mesh(fit.vertices * radius + centre, fit.faces, normals=vertex_normals(fit))
            if not mesh.has_colour:
                return result
            return replace(result, vertex_colours=_transferred_colours(fit, surface), materials=(Material(),))
    raise MeshError(f"the mesh has too many handles or pieces to be closed with {faces:,} faces; ask for more")


def _near_enough(mesh: Mesh, faces: int) -> bool:
    return abs(len(mesh.faces) - faces) <= _TOLERANCE * faces


def _wrappings(surface: SurfaceQueries, faces: int) -> Iterator[tuple[Mesh, float]]:
    """Ever looser ones, with their cells. A wider clearance closes handles and joins pieces, which both cost faces."""
    corners = surface.mesh.vertices.take(surface.mesh.faces.ravel(), axis=0)
    low, high = corners.min(axis=0), corners.max(axis=0)

    def cell_for(mesh: Mesh) -> float:
        cell = min(_CELL * ideal_edge(face_areas(mesh).sum(), faces), _LARGEST_CELL)
        while np.prod((high - low) / cell + 7) > _MOST_NODES:
            cell *= 1.1
        return cell

    cell = cell_for(surface.mesh)
    wrap = wrapping(surface, low, high, cell)
    if (finer := cell_for(wrap)) < 0.8 * cell:  # much of the area was hidden, or doubled
        cell, wrap = finer, wrapping(surface, low, high, finer)
    yield wrap, cell
    for _ in range(_COARSENINGS):
        cell *= 1.5
        yield wrapping(surface, low, high, cell), cell


def _near_unit_sphere(mesh: Mesh) -> Mesh:
    """Without far specks, which would stretch the grid, and faces without area, which have no closest point."""
    near = np.abs(mesh.vertices).max(axis=1) < 1.001
    kept = near[mesh.faces].all(axis=1) & (face_areas(mesh) > 1e-14)
    if not kept.any():
        raise MeshError("the mesh's faces have almost no area")
    owners = None if mesh.face_materials is None else mesh.face_materials[kept]
    return replace(mesh, faces=mesh.faces[kept], face_materials=owners)


def _transferred_colours(fit: Mesh, surface: SurfaceQueries) -> Singles:
    """For each vertex, the mean colour of the surface around it: one sample would speckle a fine texture."""
    corners, sums = fit.vertices[fit.faces], np.zeros((len(fit.vertices), 3))
    for shares in _COLOUR_SAMPLES:
        found = surface.closest((corners * shares[:, None]).sum(axis=1))
        colours = LINEAR_OF_BYTE[base_colour(surface.mesh, found.faces, found.weights)]
        np.add.at(sums, fit.faces[:, shares.argmax()], colours)
    return (sums / summed_at_corners(fit, np.full((len(fit.faces), 1), len(_COLOUR_SAMPLES) / 3))).astype(np.float32)


def wrapping(surface: SurfaceQueries, low: Floats, high: Floats, cell: float) -> Mesh:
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
    cage, surface, settled = wrap, SurfaceQueries(wrap), 0
    for _ in range(_MOST_ROUNDS):
        cage = remeshed(cage, faces)
        cage = Mesh(surface.closest(cage.vertices).points, cage.faces)
        settled += abs(len(cage.faces) - faces) <= 1
        if settled > _SETTLING_ROUNDS:
            break
    return cage


def _distances(surface: SurfaceQueries, origin: Floats, shape: NDArray[np.int_], cell: float) -> Singles:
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


def _surrounded(surface: SurfaceQueries, origin: Floats, shape: NDArray[np.int_], cell: float) -> NDArray[np.bool_]:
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


def fitted(cage: Mesh, surface: SurfaceQueries, wrap: Mesh, clearance: float) -> Mesh:
    """The cage on the surface. It is remeshed at each stage, since shrinking crowds its triangles on ridges."""
    faces, reach = len(cage.faces), _REACH * clearance
    outside = wrap.vertices[np.sort(np.random.default_rng(0).permutation(len(wrap.vertices))[: _ANCHORS * faces // 2])]
    feet = surface.closest(outside).points
    near = np.linalg.norm(outside - feet, axis=1) < reach
    for stiffness, gap in _STAGES:
        cage = remeshed(cage, faces)
        anchors = (feet + gap * (outside - feet))[near]
        for _ in range(_STEPS):
            cage = _icp_step(cage, surface, anchors, stiffness, gap * clearance, reach)
    return cage


def _icp_step(cage: Mesh, surface: SurfaceQueries, anchors: Floats, stiffness: float, gap: float, reach: float) -> Mesh:
    """Moves each vertex towards its closest point and its faces' anchors, and like its neighbours.

    The anchors are spread over the surface's outside. Without their pull, tips and rims would wear away.
    """
    links = neighbours(cage)
    degrees = links.sum(axis=1)[:, None]
    closest = surface.closest(cage.vertices).points
    spanning = np.linalg.norm(closest - cage.vertices, axis=1, keepdims=True) > reach
    goals = np.where(spanning, links @ cage.vertices / degrees, closest + gap * vertex_normals(cage))

    held = SurfaceQueries(cage).closest(anchors)
    shares = np.column_stack([1 - held.weights.sum(axis=1), held.weights]).astype(np.float64)
    places = (shares.ravel(), cage.faces[held.faces].ravel(), np.arange(0, shares.size + 1, 3))
    spread = sparse.csc_array(places, shape=(len(cage.vertices), len(anchors)))

    pulls = goals - cage.vertices + spread @ (anchors - held.points)
    diagonal = 1 + spread.sum(axis=1)[:, None] + stiffness * degrees
    moves = np.zeros_like(pulls)
    for _ in range(_SWEEPS):  # Jacobi's method, whose sums do not depend on a library's thread count
        moves = (pulls + stiffness * (links @ moves)) / diagonal
    return Mesh(cage.vertices + moves, cage.faces)
