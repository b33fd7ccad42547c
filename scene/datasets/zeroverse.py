"""Shapes without meaning, after the recipe of Zeroverse (LRM-Zero, arXiv 2406.09371)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from cuescope.base.digest import Asset, seed_of
from cuescope.scene.datasets import shapes
from cuescope.scene.datasets.shapes import Patch, patch_mesh, placed
from cuescope.scene.files.assembly import joined
from cuescope.scene.images import read_image
from cuescope.scene.mesh import Floats, Material, Mesh
from cuescope.scene.patterns import PATTERNS, paint

_PART_COUNT_WEIGHTS = np.array([5, 5, 5, 4, 4, 3, 2, 1, 1])
_PRIMITIVES = ("cube", "sphere", "cylinder", "cone", "torus")
_HEIGHT_FIELD_CHANCE = 0.5
_EXTRAS = {"cut": 0.4, "wireframe": 0.2, "none": 0.4}
_TEXTURE_SIZE = 256


class _Finishes:
    """A new material for each surface. Its random numbers are its own, so textures never change a shape."""

    def __init__(self, seed: int, photos: Sequence[Asset]) -> None:
        self._rng = np.random.default_rng(seed_of("finishes", seed))
        self._photos = photos
        self._read: dict[Asset, Material] = {}

    def draw(self) -> Material:
        rng = self._rng
        if not self._photos:
            first, second = rng.uniform(20, 240, (2, 3))
            return paint(str(rng.choice(list(PATTERNS))), first, second, int(rng.integers(3, 9)), rng)
        photo = self._photos[int(rng.integers(len(self._photos)))]
        if photo not in self._read:
            image = Image.fromarray(read_image(photo)[..., :3]).resize((_TEXTURE_SIZE, _TEXTURE_SIZE))
            self._read[photo] = Material(texture=np.array(image))
        return self._read[photo]


def build(seed: int, photos: Sequence[Asset] = ()) -> Mesh:
    rng, finishes = np.random.default_rng(seed), _Finishes(seed, photos)
    count = 1 + rng.choice(len(_PART_COUNT_WEIGHTS), p=_PART_COUNT_WEIGHTS / _PART_COUNT_WEIGHTS.sum())
    extra = rng.choice(list(_EXTRAS), p=list(_EXTRAS.values()))
    parts: list[Mesh] = []
    for _ in range(count):
        half_axes = rng.uniform(0.25, 2, 3)
        surfaces = [_stretched(patch, half_axes) for patch in _primitive(rng, 20)]
        surfaces = [
            _raised(patch, half_axes.min(), rng) if rng.random() < _HEIGHT_FIELD_CHANCE else patch for patch in surfaces
        ]
        part = placed(joined([patch_mesh(patch, finishes.draw()) for patch in surfaces]), turn=rng.uniform(0, 180, 3))
        # Each part is put through a point of an earlier one, so that none floats.
        parts.append(placed(part, _point_on(parts, rng) - 0.7 * _point_on([part], rng)) if parts else part)
    radius = np.ptp(np.concatenate([part.vertices for part in parts]), axis=0).max() / 2
    if extra == "cut":
        cutter = shapes.solid(_primitive(rng, 12), finishes.draw())
        cutter = placed(cutter, _point_on(parts, rng), rng.uniform(0, 180, 3), radius * rng.uniform(0.3, 0.6))
        parts = [piece for part in parts if len((piece := _without(part, cutter)).faces)] or parts
    elif extra == "wireframe":
        cage = placed(_cage(rng, finishes.draw()), turn=rng.uniform(0, 180, 3), scale=radius * rng.uniform(0.4, 0.8))
        parts.append(placed(cage, _point_on(parts, rng) - _point_on([cage], rng)))
    return joined(parts)


def _point_on(parts: Sequence[Mesh], rng: np.random.Generator) -> Floats:
    return np.asarray(rng.choice(parts[int(rng.integers(len(parts)))].vertices))


def _primitive(rng: np.random.Generator, steps: int) -> list[Patch]:
    """One of the five, within the cube from -1 to 1."""
    match rng.choice(_PRIMITIVES):
        case "cube":
            return shapes.box(2, steps)
        case "sphere":
            return shapes.ball(2, steps=max(steps, 5))
        case "torus":
            return shapes.torus(0.7, 0.3, max(2 * steps, 8), max(steps, 10))
        case kind:
            return shapes.cylinder(1, 2, 0 if kind == "cone" else 1, max(2 * steps, 8), steps)


def _stretched(patch: Patch, half_axes: Floats) -> Patch:
    return np.asarray(patch * [*half_axes, 1, 1])


def _raised(patch: Patch, thickness: float, rng: np.random.Generator) -> Patch:
    """The surface under a smooth random height field that is zero along its border, so that solids stay closed."""
    coarse = np.pad(rng.uniform(-0.5, 1, (3, 3)), 1) * rng.uniform(0.1, 0.4) * thickness
    rows, columns = (_bicubic_weights(size) for size in patch.shape[:2])
    points = patch[..., :3]
    normals = np.cross(np.gradient(points, axis=1), np.gradient(points, axis=0))
    normals /= np.maximum(np.linalg.norm(normals, axis=2, keepdims=True), 1e-12)
    return np.dstack([points + normals * (rows @ coarse @ columns.T)[..., None], patch[..., 3:]])


def _bicubic_weights(size: int) -> Floats:
    """Catmull-Rom weights from five knots to `size` points."""
    gap = np.abs(np.linspace(0, 4, size)[:, None] - np.arange(5))
    near, far = (1.5 * gap - 2.5) * gap**2 + 1, ((2.5 - 0.5 * gap) * gap - 4) * gap + 2
    return np.where(gap < 1, near, far * (gap < 2))


def _cage(rng: np.random.Generator, material: Material) -> Mesh:
    """The edges of a coarse primitive as wires."""
    wire = rng.uniform(0.025, 0.05)
    edges = set()
    for patch in _primitive(rng, int(rng.integers(1, 3))):
        points = np.round(patch[..., :3], 6) + 0.0
        for starts, ends in ((points[:-1], points[1:]), (points[:, :-1], points[:, 1:])):
            pairs = zip(starts.reshape(-1, 3).tolist(), ends.reshape(-1, 3).tolist(), strict=True)
            edges |= {tuple(sorted((tuple(start), tuple(end)))) for start, end in pairs if start != end}
    return joined([shapes.solid(shapes.tube(edge, wire, 6), material) for edge in sorted(edges)])


def _without(part: Mesh, cutter: Mesh) -> Mesh:
    """The boolean difference. The walls of the cut take the cutter's material."""
    cut = (_as_manifold(part, 0) - _as_manifold(cutter, len(part.materials))).to_mesh64()
    values, faces = np.array(cut.vert_properties).reshape(-1, 9), np.array(cut.tri_verts, np.int32).reshape(-1, 3)
    numbers = np.rint(values[:, 8]).astype(np.int32)
    normals = values[:, 5:8] * np.where(numbers < len(part.materials), 1, -1)[:, None]
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    mesh = Mesh(values[:, :3].copy(), faces, values[:, 3:5].astype(np.float32), None, normals.astype(np.float32))
    return replace(mesh, materials=part.materials + cutter.materials, face_materials=numbers[faces[:, 0]])


def _as_manifold(mesh: Mesh, first_material: int) -> Any:
    import manifold3d

    assert mesh.uv is not None and mesh.normals is not None
    numbers = np.full(len(mesh.vertices), first_material)
    if mesh.face_materials is not None:
        numbers[mesh.faces] += mesh.face_materials[:, None]
    values = np.column_stack([mesh.vertices, mesh.uv, mesh.normals, numbers])
    return manifold3d.Manifold(manifold3d.Mesh64(values, mesh.faces.astype(np.uint64)).merge(1e-7))
