"""Inner surfaces: the points from which no ray escapes, on either side."""

import numpy as np
from numpy.typing import NDArray

from cuescope.metrics.align.rotations import hemisphere
from cuescope.metrics.surface.sampling import Samples, face_centres, samples_at, triangles
from cuescope.scene.kernels.nearest import nearest
from cuescope.scene.kernels.rays import blocked
from cuescope.scene.kernels.tree import Tree, point_tree
from cuescope.scene.mesh import Mesh
from cuescope.scene.pieces import face_areas, unit

RAYS_PER_SIDE = 64
_RAYS_BESIDE_HIDDEN = 4
_SPACINGS_SEARCHED = 4  # around each hidden sample; a hidden patch of that size holds some fifty of them
_LIFT = 1e-4  # off the surface, so that a ray does not meet its own face
_FACES_AT_ONCE = 100_000
_CENTRE = (1 / 3, 1 / 3)
_NEAR_CORNERS = ((0.02, 0.02), (0.96, 0.02), (0.02, 0.96))
# Even, not cosine-weighted: the wall of a deep cup sees out only at a slant. The first few already differ widely.
_DIRECTIONS = hemisphere(1 - np.arange(RAYS_PER_SIDE) / RAYS_PER_SIDE)[np.arange(RAYS_PER_SIDE) * 19 % RAYS_PER_SIDE]


def hidden(mesh: Mesh, tree: Tree, samples: Samples, rays: int = RAYS_PER_SIDE) -> NDArray[np.bool_]:
    """The rays are fixed to each face, so the answer does not depend on how the mesh is turned."""
    _, first, second = triangles(mesh, samples.faces)
    normal, tangent = unit(np.cross(first, second)), unit(first)
    frames = np.stack([tangent, np.cross(normal, tangent), normal, samples.points], axis=1).astype(np.float32)
    suspects = np.arange(len(frames))
    for batch in np.split(_DIRECTIONS[:rays].astype(np.float32), [1, 4, 12, 28, 46]):
        for side in (1, -1) if len(batch) and len(suspects) else ():
            origins = np.repeat(frames[:, 3] + side * _LIFT * frames[:, 2], len(batch), axis=0)
            directions = (side * batch @ frames[:, :3]).reshape(-1, 3)
            shut_in = blocked(tree, origins, directions).reshape(len(frames), len(batch)).all(axis=1)
            suspects, frames = suspects[shut_in], frames.compress(shut_in, axis=0)
    answer = np.zeros(len(samples.faces), bool)
    answer[suspects] = True
    return answer


def hidden_faces(mesh: Mesh, tree: Tree, samples: Samples, is_hidden: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The faces with no part in the open, given samples that were tested in full. The nearest sample is a guide."""
    guide = point_tree(samples.points)
    answer = np.empty(len(mesh.faces), bool)
    areas = face_areas(mesh)
    spacing = np.sqrt(areas.sum() / len(is_hidden))
    centres = face_centres(mesh, mesh.faces.take(tree.order, axis=0))
    from_hidden = nearest(point_tree(samples.points[is_hidden]), centres).distances
    large = areas > spacing**2
    answer[tree.order] = from_hidden < _SPACINGS_SEARCHED * spacing
    answer[samples.faces[is_hidden]] = True
    answer[samples.faces[~is_hidden]] = False
    for weights in (_CENTRE, *_NEAR_CORNERS):
        doubtful = tree.order[(answer if weights == _CENTRE else answer & large)[tree.order]]
        for start in range(0, len(doubtful), _FACES_AT_ONCE):
            faces = doubtful[start : start + _FACES_AT_ONCE]
            probes = samples_at(mesh, faces, np.tile(np.array(weights, np.float32), (len(faces), 1)))
            beside_hidden = is_hidden[nearest(guide, probes.points).items]
            for group, rays in ((beside_hidden, _RAYS_BESIDE_HIDDEN), (~beside_hidden, RAYS_PER_SIDE)):
                answer[faces[group]] = hidden(mesh, tree, probes.take(np.flatnonzero(group)), rays)
    return answer
