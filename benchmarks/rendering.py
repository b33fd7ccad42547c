"""Times the nine lit conditions of one object with Mitsuba and with Cycles, on one core, and measures their errors.

    python benchmarks/rendering.py MESH HDRI_FOLDER TEXTURE_FOLDER REFERENCE_FOLDER [--prepare]

Error is the RMS difference in sRGB levels from the same renderer's converged image, which is not denoised. It is
taken on a band of rows across the object, since converged images are slow; they are kept in REFERENCE_FOLDER.
"""

import argparse
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from cuescope.perturb import DEFAULT_SAMPLES, Library, Scene, Shot, render_inputs, resolve_conditions
from cuescope.perturb.apply import scene_of
from cuescope.scene.camera import Camera
from cuescope.scene.datasets.sources import FileObject
from cuescope.scene.digest import digest_of
from cuescope.scene.files import usual_up
from cuescope.scene.images import find_images
from cuescope.scene.lighting import light_sources
from cuescope.scene.mesh import Pixels
from cuescope.scene.render import cycles_tracer, mitsuba_tracer
from cuescope.scene.render.batch import lit_image
from cuescope.scene.render.coverage import Coverage, coverage_of

CONDITIONS = resolve_conditions(["texture", "lighting", "perspective"])
RESOLUTION, BAND, CONVERGED = 512, np.s_[252:260], 1024
Shots = Sequence[tuple[Scene, Coverage]]


def cycles(shots: Shots, samples: int, seed: int, denoise: bool) -> list[Pixels]:
    outcomes = zip(cycles_tracer.trace_all(shots, samples, seed, denoise), shots, strict=True)
    return [lit_image(np.asarray(traced), coverage) for traced, (_, coverage) in outcomes]


def converged(renderer: str, shots: Shots, path: Path) -> Pixels:
    if not path.exists():
        in_band = np.zeros((RESOLUTION, 1), np.uint8)
        in_band[BAND] = 1
        shots = [(scene, replace(coverage, alpha=coverage.alpha * in_band)) for scene, coverage in shots]
        if renderer == "blender":
            images = cycles(shots, CONVERGED, seed=99, denoise=False)
        else:
            images = [lit_image(mitsuba_tracer.trace(*shot, CONVERGED, 99, denoise=False), shot[1]) for shot in shots]
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.array(images)[:, BAND])
    return np.asarray(np.load(path))


def errors(bands: Pixels, reference: Pixels) -> list[float]:
    """Each condition's error, on black."""
    differences = (bands[..., :3].astype(float) - reference[..., :3]) * reference[..., 3:] / 255
    return [np.sqrt((each[band[..., 3] > 0] ** 2).mean()) for each, band in zip(differences, reference, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("mesh", "hdris", "textures", "references"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--light", type=int, default=0, help="which of the HDRIs")
    parser.add_argument("--prepare", action="store_true", help="only make the converged images")
    parser.add_argument("--denoised", action="store_true", help="also time Cycles with its own denoiser")
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # as in the harness's workers

    source = FileObject(name="object", category=None, scanned=False, path=arguments.mesh, up=usual_up(arguments.mesh))
    shot = Shot(source, 0, 0, Camera(40, 20), light_sources(arguments.hdris)[arguments.light], RESOLUTION)
    library = Library(textures=find_images(arguments.textures))
    variants = [condition.scene_steps for condition in CONDITIONS]
    scenes = [scene_of(shot, steps, library) for steps in variants]
    shots = [(scene, coverage_of(scene.mesh, scene.camera, RESOLUTION)) for scene in scenes]
    key = digest_of(replace(shot, samples=CONVERGED).identity(), [asset.digest for asset in library.textures])
    references = {
        name: converged(name, shots, arguments.references / f"{key}-{name}.npy") for name in ("mitsuba", "blender")
    }
    print(f"The object covers {(shots[0][1].alpha > 0).mean():.0%} of the frame.")
    print(f"The two converged images differ by {np.mean(errors(*references.values())):.2f} levels.")
    if arguments.prepare:
        return

    render_inputs(replace(shot, resolution=16), variants[:1], library)  # loads the compiled loops
    runs: dict[str, tuple[str, Callable[[], Sequence[object]]]] = {
        f"Mitsuba, {DEFAULT_SAMPLES} samples (the default)": (
            "mitsuba",
            partial(render_inputs, shot, variants, library),
        ),
        "Cycles, 64 samples": ("blender", partial(cycles, shots, 64, 0, denoise=False)),
    }
    if arguments.denoised:
        runs["Cycles, 16 samples, denoised"] = "blender", partial(cycles, shots, 16, 0, denoise=True)
    print("Errors are for:", ", ".join(condition.name for condition in CONDITIONS))
    for label, (renderer, run) in runs.items():
        start = time.perf_counter()
        images = run()
        seconds = time.perf_counter() - start
        each = errors(np.array(images)[:, BAND], references[renderer])
        print(f"{label:36} {seconds:6.1f} s   mean error {np.mean(each):.2f}   {np.round(each, 2)}", flush=True)


if __name__ == "__main__":
    main()
