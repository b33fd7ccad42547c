from dataclasses import replace

import numpy as np
import pytest
import trimesh

from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.errors import InputError, MeshError
from cuescope.scene.fusion import OrthoView, fuse, render_views
from cuescope.scene.fusion.poisson import oriented_points
from support.fusing import box_distances, coloured_by_place
from support.solids import as_trimesh, ball, plain

X, Y, Z = np.eye(3)
# From the table in proto/model.proto: towards the camera, right and up.
SIDES = {
    "front": (Z, X, Y),
    "back": (-Z, -X, Y),
    "left": (-X, Z, Y),
    "right": (X, -Z, Y),
    "top": (Y, X, -Z),
    "bottom": (-Y, X, Z),
}
ORDER = [*SIDES, *(f"{x}-{y}-{z}" for x in ("right", "left") for y in ("top", "bottom") for z in ("front", "back"))]
CENTRE, RADIUS = np.array([0.2, -0.1, 0.15]), 0.6


def frame(name):
    if name in SIDES:
        return SIDES[name]
    back = sum(SIDES[side][0] for side in name.split("-")) / np.sqrt(3)
    right = np.cross(Y, back) / np.linalg.norm(np.cross(Y, back))
    return back, right, np.cross(back, right)


def ball_view(name, size=64, half_width=1.0, distance=2.0, centre=CENTRE, radius=RADIUS):
    """Worked out from the contract, with no rasteriser. Colours are those of `coloured_by_place`."""
    back, right, up = frame(name)
    steps = half_width * ((2 * np.arange(size) + 1) / size - 1)
    plane = steps[None, :, None] * right - steps[:, None, None] * up
    with np.errstate(invalid="ignore"):
        height = centre @ back + np.sqrt(radius**2 - ((plane - centre + (centre @ back) * back) ** 2).sum(axis=2))
    linear = np.nan_to_num(0.5 + (plane + height[..., None] * back) / half_width / 2, nan=1).clip(0, 1)
    colour = np.rint(255 * np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055))
    return OrthoView(name, colour.astype(np.uint8), (distance - height).astype(np.float32), half_width, distance)


@pytest.mark.parametrize("count", [4, 6, 8, 14])
def test_views_come_in_the_papers_order(count):
    assert [view.name for view in render_views(ball(subdivisions=0), count, 8)] == ORDER[:count]


def test_other_counts_are_refused():
    with pytest.raises(InputError, match="14, 4, 6, 8"):
        render_views(ball(), 5, 8)


def test_rendered_views_follow_the_contract():
    for view in render_views(coloured_by_place(ball(RADIUS, CENTRE, 5)), 14, 48):
        expected = ball_view(view.name, 48, view.half_width, view.distance)
        hit = np.isfinite(view.depth)
        assert (hit != np.isfinite(expected.depth)).sum() <= 4
        assert np.nanmean(np.abs(view.depth - expected.depth)[hit]) < 1e-3
        assert np.abs(view.colour.astype(int) - expected.colour)[hit].mean() < 0.5


@pytest.mark.parametrize("name", ORDER)
def test_points_lie_on_the_ball_and_face_outwards(name):
    points, normals, colours = oriented_points(ball_view(name))
    outwards = (points - CENTRE) / RADIUS
    errors = np.abs(np.linalg.norm(outwards, axis=1) - 1) * RADIUS * 32  # in pixels
    assert np.median(errors) < 1e-4 and errors.max() < 0.5  # points between pixels, on the rim, follow a tangent
    assert np.median((outwards * normals).sum(axis=1)) > 0.9999 and (outwards * normals).sum(axis=1).min() > 0.9
    assert np.abs(colours - (0.5 + points / 2)).mean() < 0.004


def test_a_jump_in_depth_is_no_wall():
    depth = np.where(np.arange(32) < 16, 0.5, 1.5) * np.ones((32, 1))
    points, normals, colours = oriented_points(OrthoView("front", np.full((32, 32, 4), 90, np.uint8), depth, 1, 1))
    assert len(points) == 32 * 32
    assert np.allclose(normals, Z) and np.allclose(np.abs(points[:, 2]), 0.5) and (colours == LINEAR_OF_BYTE[90]).all()


def test_a_steep_wall_gets_points_all_along_it():
    depth = 12 * (np.arange(8) - 3.5) / 4 * np.ones((8, 1))
    points, normals, _ = oriented_points(OrthoView("front", np.zeros((8, 8, 3), np.uint8), depth, 1, 0))
    assert np.allclose(points[:, 2], -12 * points[:, 0])
    assert np.allclose(normals, np.array([12, 0, 1]) / np.sqrt(145))
    assert np.diff(np.sort(points[:, 2])).max() <= 2 / 4


@pytest.mark.parametrize(("names", "unit"), [(ORDER[:6], 1), (ORDER[6:], 1e-4), (ORDER, 3e5)])
def test_fusion_rebuilds_a_ball_in_its_own_units(open3d, names, unit):
    mesh = fuse([ball_view(name, 64, unit, 3 * unit, CENTRE * unit, RADIUS * unit) for name in names])
    vertices = mesh.vertices / unit
    assert np.abs(np.linalg.norm(vertices - CENTRE, axis=1) - RADIUS).max() < 1 / 64  # half a pixel
    assert as_trimesh(mesh).is_watertight
    assert as_trimesh(mesh).volume / unit**3 == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=0.02)
    assert np.abs(mesh.vertex_colours - (0.5 + vertices / 2)).mean() < 0.01


def test_fusion_repeats_exactly_whatever_the_order_and_the_mark_for_no_surface(open3d):
    views = [ball_view(name) for name in SIDES]
    others = [replace(view, depth=np.nan_to_num(view.depth, nan=np.inf)) for view in reversed(views)]
    first, second = fuse(views), fuse(others)
    for part in ("vertices", "faces", "vertex_colours"):
        assert getattr(first, part).tobytes() == getattr(second, part).tobytes()


def test_an_unseen_lid_does_not_grow_into_a_chimney(open3d):
    half_sides = np.array([0.65, 0.2, 0.65])
    box = plain(trimesh.creation.box(2 * half_sides))
    four, six = (fuse(render_views(box, count, 128)) for count in (4, 6))
    assert box_distances(four.vertices, half_sides).max() < 0.15  # the octree reaches 0.5 beyond the lid
    assert np.abs(box_distances(six.vertices, half_sides)).max() < 0.03
    assert as_trimesh(six).volume == pytest.approx(8 * half_sides.prod(), rel=0.03)


def test_a_view_with_a_wrong_mask_cuts_nothing_that_others_show(open3d):
    views = [ball_view(name) for name in ORDER]
    views[0].depth[:32] = np.nan
    assert as_trimesh(fuse(views)).is_watertight


FRONT = ball_view("front", 16)


@pytest.mark.parametrize(
    ("views", "message"),
    [
        ([], "no depth views"),
        ([replace(FRONT, name="frnt")], "unknown depth view 'frnt'. The nearest is 'front'"),
        ([FRONT, FRONT], "more than once"),
        ([replace(FRONT, depth=np.full((16, 16), np.nan))], "no surface"),
        ([replace(FRONT, depth=np.full((16, 16), np.inf))], "no surface"),
        ([replace(FRONT, depth=np.where(np.eye(16), 1.0, np.inf))], "no surface"),
        ([replace(FRONT, depth=FRONT.depth[:8])], "must be square"),
        ([replace(FRONT, depth=np.zeros((0, 0)))], "must be square"),
        ([replace(FRONT, colour=FRONT.colour[:8, :8])], r"RGB or RGBA bytes of that size, not uint8 of shape \(8, 8"),
        ([replace(FRONT, colour=FRONT.colour / 255)], "not float64"),
        ([replace(FRONT, half_width=0.0)], "positive half_width"),
        ([replace(FRONT, half_width=np.nan)], "positive half_width"),
        ([replace(FRONT, distance=np.inf)], "finite distance"),
        ([replace(FRONT, depth=np.nan_to_num(FRONT.depth, nan=1e10))], "infinite or NaN"),
    ],
)
def test_unusable_views_are_refused_before_open3d_sees_them(views, message):
    with pytest.raises(MeshError, match=message):
        fuse(views)


@pytest.mark.parametrize("roughness", [0, 1e-7, 0.05, 1])
@pytest.mark.parametrize("names", [["top"], ["front", "back"]])
def test_flat_or_noisy_views_do_not_end_the_process(open3d, names, roughness):
    rng = np.random.default_rng(0)
    mesh = fuse([OrthoView(name, FRONT.colour, 1 + roughness * rng.random((16, 16)), 1, 1) for name in names])
    assert len(mesh.faces) and np.abs(mesh.vertices).max() < 2 and np.isfinite(mesh.vertex_colours).all()
