import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cuescope.scene.colour import to_srgb_bytes
from cuescope.scene.files import mesh_from_glb
from cuescope.server import Mesh, Setup
from cuescope.server.kit import framing, upstream
from cuescope.server.kit.winding import facing_outwards
from support import probe
from support.adapters import assert_keeps_mask, cutout


def block(left, top, right, bottom, size=(100, 100)):
    image = Image.new("RGBA", size)
    image.paste((10, 20, 30, 255), (left, top, right, bottom))
    return image


def test_the_square_may_reach_outside_the_image():
    assert framing.square_around(block(0, 40, 81, 61), fill=0.8) == (-10, 0, 90, 100)


def test_a_recentred_crop_uses_the_longer_side_as_its_canvas():
    assert framing.recentred_crop(block(10, 10, 51, 31, size=(100, 60)), border=0.2) == (5, -5, 55, 45)


@pytest.mark.parametrize(
    ("image", "fill", "cause"),
    [
        (Image.new("RGBA", (8, 8)), 0.8, "no pixel with alpha above 0"),
        (block(5, 5, 6, 50), 0.8, "one pixel thin"),
        (block(5, 5, 50, 50), 85, "fill must be"),
        (block(5, 5, 50, 50), 0, "fill must be"),
    ],
)
def test_what_cannot_be_framed_is_refused(image, fill, cause):
    with pytest.raises(ValueError, match=cause):
        framing.square_around(image, fill)


def test_soft_alpha_is_blended():
    soft = Image.new("RGBA", (1, 1), (0, 100, 255, 51))
    assert framing.on_background(soft).getpixel((0, 0)) == (204, 224, 255)


def test_an_edit_gets_the_size_and_mask_that_were_sent():
    fitted = framing.fitted_to(cutout(100), Image.new("RGB", (64, 48), (1, 2, 3)))
    assert_keeps_mask(fitted, cutout(100))
    assert fitted.getpixel((50, 50)) == (1, 2, 3, 255)


@pytest.mark.parametrize("order", [1, -1])
def test_faces_point_outwards_wherever_the_mesh_lies(order):
    open_probe = Mesh(probe.VERTICES - 50, probe.FACES[:3, ::order])
    assert np.array_equal(facing_outwards(open_probe).faces, probe.FACES[:3])


def test_the_probe_reaches_the_harness_unchanged():
    mesh = mesh_from_glb(Mesh(probe.VERTICES, probe.FACES, colours=probe.COLOURS).to_glb())
    assert np.allclose(mesh.vertices[mesh.faces], probe.VERTICES[probe.FACES])
    assert np.array_equal(to_srgb_bytes(mesh.vertex_colours)[mesh.faces], probe.COLOURS[probe.FACES])


def test_the_probe_tells_a_mirror_image():
    mirrored = Mesh(probe.VERTICES * (-1, 1, 1), probe.FACES[:, ::-1], colours=probe.COLOURS)
    with pytest.raises(AssertionError):
        probe.assert_is_probe(mirrored)


def test_upstream_cannot_remove_a_background(bench):
    crm = bench("crm")
    assert upstream.import_upstream(Setup(Path(), crm.card)) == crm.checkout == Path(sys.path[0])
    import rembg

    with pytest.raises(RuntimeError, match="replace the study's mask"):
        rembg.remove(cutout(), session=rembg.new_session())


def test_only_the_pinned_checkout_is_used(bench):
    bench("crm").add_checkout("CRM", "ref: refs/heads/main")
    with pytest.raises(RuntimeError, match="git checkout abc"):
        upstream.checkout("abc", "CRM")
    with pytest.raises(FileNotFoundError, match="CUESCOPE_UPSTREAM"):
        upstream.checkout("abc", "LGM")


def test_the_studys_weights_replace_the_first_repository_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "huggingface_hub.snapshot_download", lambda repo, revision, allow_patterns: f"{repo}@{revision}"
    )
    card = {"weights": [{"repo": "a/first"}, {"repo": "a/second", "revision": "123"}]}
    setup = Setup(Path(), card, weights=tmp_path)
    assert upstream.weights_folder(setup, "a/first") == tmp_path
    assert upstream.weights_folder(setup, "a/second") == Path("a/second@123")
    with pytest.raises(NotADirectoryError, match="laid out like a/first"):
        upstream.weights_folder(Setup(Path(), card, weights=Path(__file__)), "a/first")


def test_a_gpu_model_does_not_fall_back_to_the_cpu(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(RuntimeError, match="crm needs an NVIDIA GPU"):
        upstream.device_of(Setup(Path(), {"name": "crm", "gpu": True}))


def test_upstreams_temporary_files_go_even_after_a_failure():
    with pytest.raises(KeyError), upstream.scratch_folder():
        left_behind = Path(tempfile.mkdtemp())
        raise KeyError
    assert not left_behind.exists() and Path(tempfile.gettempdir()).exists()
