"""Times the nine lit conditions of one object with Mitsuba and with Cycles, on one core, and measures their errors.

    python benchmarks/rendering.py MESH HDRI_FOLDER TEXTURE_FOLDER REFERENCE_FOLDER [--prepare]

Error is the RMS difference in sRGB levels from the same renderer's converged image. Caustics leave noise even in 1,024
samples, so two such references are made, without denoising: the mean product of an image's differences from the two is
its squared error without their noise. They cover a band of rows across the object, and are kept in REFERENCE_FOLDER.
"""

import argparse
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from cuescope.base.digest import digest_of
from cuescope.perturb import DEFAULT_SAMPLES, Library, Scene, Shot, render_inputs, resolve_conditions
from cuescope.perturb.apply import scene_of
from cuescope.scene.camera import Camera
from cuescope.scene.datasets.selection import FileObject
from cuescope.scene.files import usual_up
from cuescope.scene.images import find_images
from cuescope.scene.mesh import Pixels
from cuescope.scene.render import cycles_tracer, mitsuba_tracer
from cuescope.scene.render.batch import lit_image
from cuescope.scene.render.lighting import light_sources
from cuescope.scene.render.parts import Coverage, coverage_of

CONDITIONS = resolve_conditions(["texture", "lighting", "perspective"])
RESOLUTION, BAND, CONVERGED = 512, np.s_[252:260], 1024
REFERENCE_SEEDS = (98, 99)
Shots = Sequence[tuple[Scene, Coverage]]


def cycles(shots: Shots, samples: int, seed: int, denoise: bool) -> list[Pixels]:
    outcomes = zip(cycles_tracer.trace_all(shots, samples, seed, denoise), shots, strict=True)
    return [lit_image(np.asarray(traced), coverage) for traced, (_, coverage) in outcomes]


def converged(renderer: str, shots: Shots, seed: int, path: Path) -> Pixels:
    if not path.exists():
        in_band = np.zeros((RESOLUTION, 1), np.uint8)
        in_band[BAND] = 1
        shots = [(scene, replace(coverage, alpha=coverage.alpha * in_band)) for scene, coverage in shots]
        if renderer == "blender":
            images = cycles(shots, CONVERGED, seed, denoise=False)
        else:
            images = [lit_image(mitsuba_tracer.trace(*shot, CONVERGED, seed, denoise=False), shot[1]) for shot in shots]
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.array(images)[:, BAND])
    return np.asarray(np.load(path))


def errors(bands: Pixels, first: Pixels, second: Pixels) -> list[float]:
    """Each condition's error, on black, given two references with independent noise."""
    one, other = ((bands[..., :3].astype(float) - each[..., :3]) * each[..., 3:] / 255 for each in (first, second))
    squares = [products[band[..., 3] > 0].mean() for products, band in zip(one * other, first, strict=True)]
    return np.sqrt(np.maximum(squares, 0)).tolist()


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
        name: [
            converged(name, shots, seed, arguments.references / f"{key}-{name}-{seed}.npy") for seed in REFERENCE_SEEDS
        ]
        for name in ("mitsuba", "blender")
    }
    print(f"The object covers {(shots[0][1].alpha > 0).mean():.0%} of the frame.")
    for name, (first, second) in references.items():
        print(f"The noise of one {name} reference: {np.round(np.array(errors(first, second, second)) / np.sqrt(2), 2)}")
    apart = np.mean(errors(references["blender"][0], *references["mitsuba"]))
    print(f"The two renderers' references differ by {apart:.2f} levels.")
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
        bands = np.array(images)[:, BAND]
        each = errors(bands, *references[renderer])
        first = references[renderer][0]
        print(f"{label:36} {seconds:6.1f} s   mean error {np.mean(each):.2f}   {np.round(each, 2)}")
        print(f"{'':36} with one reference's noise: {np.mean(errors(bands, first, first)):.2f}", flush=True)


if __name__ == "__main__":
    main()
