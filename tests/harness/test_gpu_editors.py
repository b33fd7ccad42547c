"""Editors that claim a GPU, in a whole study. The models here are small stand-ins that log what happens to them."""

from itertools import groupby

from PIL import Image

from cuescope.harness.evidence import Evidence
from cuescope.harness.results import open_run
from support.models import write_model
from support.studies import Lab

SOURCE = """
import trimesh
from PIL import Image, ImageOps
from cuescope.server import Result

def note(event):
    with open({log!r}, "a") as log:
        print({name!r}, event, file=log)

class Model:
    def setup(self, setup):
        note("load")

    def edit(self, image, seed, options, reference):
        note("work")
        if reference:
            return reference.resize(image.size)
        return Image.new("RGB", image.size, "red") if options.get("detector") else ImageOps.invert(image.convert("RGB"))

    def generate(self, image, seed, options):
        note("work")
        return Result(trimesh.creation.box())
"""


def test_each_loads_once_in_turn_and_their_images_reach_the_generator(tmp_path, monkeypatch):
    log = tmp_path / "log"

    def entry(name, card=""):
        folder = write_model(tmp_path / name, SOURCE.format(name=name, log=str(log)), f"gpu: true\n{card}")
        return {"name": name, "folder": str(folder), "gpus": ["0"]}

    (tmp_path / "styles" / "sculpture").mkdir(parents=True)
    Image.new("RGB", (16, 16), "blue").save(tmp_path / "styles" / "sculpture" / "marble.png")
    editors = [entry("flux", "kind: editor"), entry("csgo", "kind: editor")]
    editors.append(entry("edges", "kind: editor\noptions: {detector: hed}"))
    cues = ["edges/relit", "edges/lineart", "style/sculpture"]
    lab = Lab(tmp_path, models=[entry("generator")], editors=editors, cues=cues, styles="styles")
    lab.run()

    turns = [(event, len(list(lines))) for event, lines in groupby(log.read_text().splitlines())]
    work = {"edges": 3, "csgo": 3, "flux": 3, "generator": 12}  # `relit` reuses the lines of `lineart`
    assert turns == [turn for name, count in work.items() for turn in ((f"{name} load", 1), (f"{name} work", count))]

    monkeypatch.setenv("CUESCOPE_CACHE", str(lab.cache))
    run = open_run(lab.out)
    images = {row["condition"]: Evidence(run).image(row) for row in run.results.head(4).iter_rows(named=True)}
    alpha = images["original"][..., 3]
    for name, colour in zip(cues, ((0, 255, 255), (255, 0, 0), (0, 0, 255)), strict=True):
        assert (images[name][..., 3] == alpha).all()
        assert (images[name][alpha == 255, :3] == colour).all()
