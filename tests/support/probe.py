"""A handed, coloured shape: red reaches a little to the right, green further up, and blue furthest at the viewer."""

import numpy as np
from PIL import Image

REACH = np.array([0.3, 0.6, 0.9])
VERTICES = np.vstack([np.diag(REACH), np.zeros(3)])
FACES = np.array([[0, 1, 2], [3, 1, 0], [3, 2, 1], [3, 0, 2]])
COLOURS = np.array([[200, 30, 10], [20, 180, 40], [10, 50, 220], [90, 90, 90]], dtype=np.uint8)  # sRGB
TEXTURE = Image.fromarray(COLOURS.reshape(2, 2, 3))
UV_FROM_TOP = np.array([[0.25, 0.25], [0.75, 0.25], [0.25, 0.75], [0.75, 0.75]])
UV_FROM_BOTTOM = UV_FROM_TOP * (1, -1) + (0, 1)


def camera_axes(position, up):
    """Rows: right, up and towards a camera that looks at the origin of a right-handed world."""
    towards = np.array(position) / np.linalg.norm(position)
    return np.stack([np.cross(up, towards), up, towards])


def seen_from(position, up):
    """The vertices in a world where the viewer's camera is at this position."""
    return VERTICES @ camera_axes(position, up)


def textured(vertices):
    import trimesh

    material = trimesh.visual.material.PBRMaterial(baseColorTexture=TEXTURE)
    visual = trimesh.visual.TextureVisuals(uv=UV_FROM_BOTTOM, material=material)
    return trimesh.Trimesh(vertices, FACES, visual=visual, process=False)


def assert_is_probe(mesh, tolerance=1e-5):
    """`mesh` is a cuescope.server.Mesh."""
    vertices = np.asarray(mesh.vertices)
    assert np.allclose(vertices.max(axis=0), REACH, atol=tolerance)
    tips = vertices.argmax(axis=0)
    if mesh.texture is None:
        colours = np.asarray(mesh.colours)[tips, :3]
        colours = colours * 255 if colours.dtype.kind == "f" else colours
    else:
        colours = [mesh.texture.getpixel(tuple(map(int, uv * mesh.texture.size)))[:3] for uv in mesh.uv[tips]]
    assert np.allclose(colours, COLOURS[:3], atol=0.5)
    assert mesh.factor == (1, 1, 1)
    assert np.linalg.det(vertices[np.asarray(mesh.faces)]).sum() > 0, "the faces point inwards"
    assert mesh.to_glb().startswith(b"glTF")
