"""Small objects, shots and images for the tests of cues and renderers."""

from dataclasses import dataclass

import cv2
import numpy as np
import trimesh
from hypothesis import strategies as st

from cuescope.perturb import Library, Shot, apply_step, render_inputs, resolve_conditions
from cuescope.scene.camera import Camera
from cuescope.scene.errors import MeshError
from cuescope.scene.mesh import Material, Mesh
from cuescope.scene.render.lighting import light_sources
from cuescope.scene.render.mitsuba_runtime import mitsuba, second_thread
from cuescope.scene.sphere import normalised

CAMERA = Camera(azimuth=30, elevation=20)


@dataclass(frozen=True)
class Source:
    name: str
    mesh: Mesh | None
    scanned: bool = False
    content: str = ""

    @property
    def digest(self):
        return self.content or self.name

    def load(self):
        if self.mesh is None:
            raise MeshError(f"{self.name} is unreadable")
        return self.mesh


def solid(shape, colour=(0.6, 0.2, 0.1)):
    return normalised(Mesh(np.array(shape.vertices), np.array(shape.faces, np.int32), materials=(Material(colour),)))


BALL = Source("ball", solid(trimesh.creation.icosphere(3)))
BOX = Source("box", solid(trimesh.creation.box((1, 1.4, 0.8)), (0.1, 0.5, 0.2)))
RING = Source("ring", solid(trimesh.creation.torus(1, 0.3), (0.1, 0.2, 0.7)))
BROKEN = Source("broken", None)
LIBRARY = Library((BALL, BOX, RING, BROKEN))


def shot_of(source=BALL, seed=0, resolution=64, camera=CAMERA, light=None, **settings):
    return Shot(source, 0, seed, camera, light or light_sources(None)[0], resolution, **settings)


def condition(entry):
    return resolve_conditions([entry])[-1]


def changed(entry, image, seed=0, library=LIBRARY, source=BALL):
    shot = shot_of(source, seed, len(image))
    for step in condition(entry).image_steps(source):
        image = apply_step(step, image, shot, library)
    return image


def rendered(shot, entries, library=LIBRARY):
    images = render_inputs(shot, [condition(entry).scene_steps for entry in entries], library)
    for image in images:
        if isinstance(image, Exception):
            raise image
    return images


def save_hdri(path, panorama):
    path.parent.mkdir(exist_ok=True)
    if path.suffix.lower() == ".exr":
        with second_thread():
            mitsuba.Bitmap(panorama).write(str(path), mitsuba.Bitmap.FileFormat.OpenEXR)
    else:
        path.write_bytes(cv2.imencode(".hdr", panorama[..., ::-1])[1].tobytes())


def picture(alpha, seed=0):
    """Patches of colour under the alpha."""
    patches = np.random.default_rng(seed).integers(0, 256, (8, 8, 3), np.uint8)
    colours = cv2.resize(patches, alpha.shape[::-1], interpolation=cv2.INTER_NEAREST)
    colours[..., 0] ^= np.random.default_rng(seed).integers(0, 4, alpha.shape, np.uint8)
    return np.dstack([colours * (alpha > 0)[..., None], alpha])


def disc(size=512, radius=120):
    alpha = np.zeros((size, size), np.uint8)
    return cv2.circle(alpha, (size // 2, size // 2), radius, 255, cv2.FILLED)


@st.composite
def pictures(draw, sizes=(96, 128, 257)):
    """Discs, rings and hairlines with soft edges, in several pieces or one."""
    size = draw(st.sampled_from(sizes))
    alpha = np.zeros((size, size), np.uint8)
    point = st.tuples(*[st.integers(size // 4, 3 * size // 4)] * 2)
    for kind in draw(st.lists(st.sampled_from(["disc", "ring", "hair"]), min_size=1, max_size=3)):
        if kind == "hair":
            cv2.line(alpha, draw(point), draw(point), 255, 1, cv2.LINE_AA)
        else:
            radius = draw(st.integers(size // 12, size // 5))
            cv2.circle(alpha, draw(point), radius, 255, cv2.FILLED if kind == "disc" else 3, cv2.LINE_AA)
    return picture(alpha, draw(st.integers(0, 99)))
