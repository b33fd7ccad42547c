"""The largest inputs that are read. Each is checked before the memory is spent."""

from cuescope.scene.errors import MeshError

MAX_FILE_BYTES = 2**30
MAX_LINE_BYTES = 2**25
MAX_FACES = 10_000_000
MAX_VERTICES = 3 * MAX_FACES
MAX_PARTS = 100_000  # glTF nodes, and the primitives that they draw
MAX_PIXELS = 80_000_000  # one image; 8192 x 8192 fits
MAX_MESH_PIXELS = 4 * MAX_PIXELS  # all the textures of one mesh


def check_limit(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise MeshError(f"too large: it holds at least {count:,} {unit}, and the limit is {limit:,}")
