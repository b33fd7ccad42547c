"""Times each image cue on a rendered object, at several resolutions: python benchmarks/image_cues.py"""

import timeit
from functools import partial

import numpy as np

from cuescope.perturb import Library, Shot, apply_step, render_inputs, resolve_conditions
from cuescope.perturb.change import input_change
from cuescope.scene.camera import Camera
from cuescope.scene.datasets import DatasetEntry, open_dataset
from cuescope.scene.render.lighting import light_sources

RESOLUTIONS = (128, 512, 2048)
CUES = [
    "silhouette/strong",
    "silhouette/blocky_strong",
    "occlusion/strong",
    "edges/canny",
    "edges/soft",
    "continuity/10",
]


def main() -> None:
    dataset = open_dataset(DatasetEntry.model_validate({"procedural": ["teapot"]}), 0)
    library = Library(dataset.pool)
    _, unlit, *conditions = resolve_conditions(["shading/checker", *CUES])
    times: dict[str, list[float]] = {}
    for resolution in RESOLUTIONS:
        shot = Shot(dataset.objects[0], 0, 0, Camera(30, 20), light_sources(None)[0], resolution)
        image = np.asarray(render_inputs(shot, [unlit.scene_steps], library)[0])
        calls = {item.name: partial(apply_step, item.steps[0], image, shot, library) for item in conditions}
        recropped = partial(input_change, image, (9, 9, resolution, resolution), image, None, resolution)
        for name, call in {**calls, "input_change": recropped}.items():
            times.setdefault(name, []).append(1000 * float(np.median(timeit.repeat(call, number=1, repeat=5))))
    print(f"{'milliseconds':26}", *(f"{resolution:7}" for resolution in RESOLUTIONS))
    for name, row in times.items():
        print(f"{name:26}", *(f"{value:7.1f}" for value in row))


if __name__ == "__main__":
    main()
