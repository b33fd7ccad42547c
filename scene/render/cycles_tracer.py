"""Path tracing with Blender's Cycles, in a process of its own."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.mesh import Singles
from cuescope.scene.render import BOUNCES, Scene
from cuescope.scene.render.blender import BlenderError, run_script
from cuescope.scene.render.lighting import Environment, Sun
from cuescope.scene.render.parts import Coverage, parts_of

# Our Z, X and Y as Blender's X, Y and Z: upright, and with the panorama's columns where Blender looks for them.
_AXES = [2, 0, 1]


def trace_all(
    shots: Sequence[tuple[Scene, Coverage]], samples: int, seed: int, denoise: bool = True
) -> list[Singles | Exception]:
    """For each lit scene, linear RGBA premultiplied by Cycles' own alpha. Blender starts once for all of them."""
    with tempfile.TemporaryDirectory(prefix="cuescope-cycles-") as scratch:
        paths = [Path(scratch, f"{index}.npz") for index in range(len(shots))]
        for path, (scene, coverage) in zip(paths, shots, strict=True):
            settings = {"samples": samples, "seed": seed, "denoise": denoise, "bounces": BOUNCES}
            _write_job(path, scene, settings | _frame(coverage))
        run_script(Path(__file__).with_name("cycles_script.py"), scratch, timeout=None)
        return [_outcome(path) for path in paths]


def _outcome(path: Path) -> Singles | Exception:
    if (reason := path.with_suffix(".txt")).exists():
        return BlenderError(reason.read_text("utf-8"))
    return np.ascontiguousarray(np.load(path.with_suffix(".npy"))[::-1])


def _frame(coverage: Coverage) -> dict[str, Any]:
    """Only the box around the covered pixels is traced, with a margin."""
    size = len(coverage.alpha)
    rows, columns = np.nonzero(coverage.alpha[::-1])
    border = np.array([columns.min() - 2, columns.max() + 3, rows.min() - 2, rows.max() + 3]) / size
    return {"resolution": size, "border": border.clip(0, 1).tolist()}


def _write_job(path: Path, scene: Scene, settings: dict[str, Any]) -> None:
    camera = scene.camera
    columns = np.column_stack([np.vstack([camera.axes, camera.position])[:, _AXES], [0, 0, 0, 1]]).tolist()
    lens = {"orthographic": camera.orthographic, "half_width": camera.half_width, "distance": camera.distance}
    job: dict[str, Any] = settings | {"camera": lens | {"columns": columns}, "sun": None, "parts": []}
    arrays: dict[str, Any] = {}
    if isinstance(scene.light, Environment):
        arrays["panorama"] = scene.light.panorama[::-1]
    elif isinstance(scene.light, Sun):
        job["sun"] = {"towards": [scene.light.towards[axis] for axis in _AXES], "irradiance": scene.light.irradiance}
    for index, part in enumerate(parts_of(scene)):
        material = part.material
        own = {"positions": part.positions[:, _AXES], "normals": part.normals[:, _AXES]}
        if material.texture is not None and part.uv is not None:
            own |= {"texture": LINEAR_OF_BYTE[material.texture[::-1]], "uv": part.uv * (1, -1) + (0, 1)}
        if part.colours is not None:
            own["colours"] = part.colours * material.colour
        arrays |= {f"{name}{index}": values.astype(np.float32) for name, values in own.items()}
        finish = {"Roughness": material.roughness, "Metallic": material.metallic, "IOR": scene.refractive_index}
        job["parts"].append(finish | {"colour": material.colour, "wrap": material.wrap[0], "arrays": list(own)})
    np.savez(path, job=json.dumps(job, default=float), **arrays)
