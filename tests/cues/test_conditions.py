import pickle
import re

import pytest

from cuescope.perturb import Library, all_conditions, camera_of, check_library, load_styles, resolve_conditions
from cuescope.scene.errors import InputError
from cuescope.scene.images import encode_png
from support.command import harness
from support.cues import BALL, Source, condition, disc, picture, shot_of

STYLES = "ink_wash line_art pointillism flat_design oil_painting sculpture"
FAMILIES = {
    "texture": "checker perlin photo gray",
    "shading": "original checker perlin photo gray baked",
    "lighting": "directional specular directional_specular",
    "perspective": "orthographic",
    "silhouette": "weak medium strong blocky_weak blocky_medium blocky_strong",
    "occlusion": "weak medium strong",
    "edges": "canny hed lineart pidi soft relit",
    "continuity": "2 4 10 20",
    "style": STYLES,
    "filter": STYLES,
    "shape": "front_back left_right top_bottom cube octant",
}


def names(*entries):
    return [item.name for item in resolve_conditions(entries)[1:]]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_has_its_variants(family):
    assert names(family) == [f"{family}/{variant}" for variant in FAMILIES[family].split()]


def test_original_comes_first_and_nothing_twice():
    conditions = resolve_conditions(["continuity/4", "repeat", "original", "continuity"])
    assert [item.name for item in conditions[:4]] == ["original", "continuity/4", "repeat", "continuity/2"]
    assert [item.is_repeat for item in conditions] == [False, False, True, False, False, False]


def test_conditions_are_distinct_and_survive_the_trip_to_a_worker():
    conditions = [item for item in all_conditions() if not item.is_repeat]
    assert len({item.steps for item in conditions}) == len(conditions)
    assert pickle.loads(pickle.dumps(conditions)) == conditions


def test_colour_is_not_scored_under_styles_and_edges():
    assert {item.family for item in all_conditions() if not item.uses_colour} == {"style", "filter", "edges"}


def test_a_sweep_names_each_point_and_reuses_known_names():
    conditions = resolve_conditions([{"cue": "silhouette/grown", "pixels": [2.5, 30.0], "rim": ["black", "#FFF"]}])
    assert [(item.name, item.series, item.strength) for item in conditions[1:]] == [
        ("silhouette/grown(pixels=2.5)", "silhouette/grown", 2.5),
        ("silhouette/grown(pixels=2.5, rim=white)", "silhouette/grown(rim=white)", 2.5),
        ("silhouette/medium", "silhouette/grown", 30),
        ("silhouette/medium(rim=white)", "silhouette/grown(rim=white)", 30),
    ]


def test_a_name_never_contradicts_its_parameters():
    assert names({"cue": "silhouette/weak", "pixels": 60}) == ["silhouette/strong"]
    assert names({"cue": "continuity/4", "cell": 7}) == ["continuity/shuffled(cell=7)"]
    assert names({"cue": "edges/hed", "detector": "pidi"}) == ["edges/pidi"]


def test_a_parameter_reaches_the_variants_that_take_it():
    assert names({"cue": "texture", "level": 90})[-2:] == ["texture/photo", "texture/gray(level=90)"]
    both = {"cue": "silhouette/weak+shading/gray", "rim": "red", "level": 9}
    assert names(both) == ["shading/gray(level=9) + silhouette/weak(rim=#ff0000)"]


def test_a_combination_has_one_order_however_it_is_written():
    written = ["occlusion/weak + continuity/4 + shading/gray", "shading/gray+occlusion/weak+continuity/4"]
    (_, combined) = resolve_conditions(written)
    assert combined.parts == ("shading/gray", "continuity/4", "occlusion/weak")
    assert [step.name for step in combined.scene_steps] == ["texture/gray", "shading/unlit"]
    assert [step.name for step in combined.image_steps(BALL)] == ["continuity/shuffled", "occlusion/cutout"]
    assert len(names("occlusion + continuity")) == 12


def test_only_a_scan_is_delit():
    assert condition("shading/original").image_steps(BALL) == ()
    scan = Source("scan", BALL.mesh, scanned=True)
    assert [step.editor for step in condition("shading/original").image_steps(scan)] == ["delight"]
    assert condition("shading/baked").image_steps(scan) == ()


def test_only_perspective_changes_the_camera():
    shot = shot_of(Source("never loaded", None))
    assert [item.name for item in all_conditions() if camera_of(shot, item.scene_steps) != shot.camera] == [
        "perspective/orthographic"
    ]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("silhuette", "The nearest is 'silhouette'"),
        ("texture/grey", "The nearest is 'texture/gray'"),
        ("shading/gray +", "unknown cue ''"),
        (4, "names no cue"),
        ({"pixels": 4}, "names no cue"),
        ({"cue": "silhouette", "pixel": 4}, "The nearest is 'pixels'"),
        ({"cue": "silhouette", "pixels": -1}, "pixels: Input should be greater than 0, not -1"),
        ({"cue": "silhouette", "pixels": float("nan")}, "pixels: Input should be a finite number, not nan"),
        ({"cue": "silhouette", "pixels": True}, "pixels: it is not a switch, so it cannot be True"),
        ({"cue": "silhouette", "pixels": []}, "is empty"),
        ({"cue": "silhouette", "rim": "whit"}, "rim: unknown color specifier: 'whit'"),
        ({"cue": "silhouette", "rim": None}, "needs quotes"),
        (
            {"cue": "continuity", "cell": 2.5},
            "got a number with a fractional part, not 2.5",
        ),
        ({"cue": "continuity", "cell": list(range(2, 1003))}, "the most from one entry"),
        ({"cue": "perspective", "fov": 3}, "takes no parameters"),
        ("repeat + occlusion", "cannot be combined"),
        ("occlusion/weak + occlusion/strong", "both are occlusion cues"),
        ("texture/gray + shading/checker", "both set the texture"),
        ("shading/baked + lighting/specular", "both set the light"),
    ],
)
def test_a_bad_entry_is_refused_with_its_cause(entry, message):
    with pytest.raises(InputError, match=re.escape(message)):
        resolve_conditions([entry])


def test_missing_photos_and_exemplars_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds no exemplars"):
        load_styles(tmp_path)
    (tmp_path / "Ink Wash").mkdir()
    (tmp_path / "Ink Wash" / "a.PNG").write_bytes(encode_png(picture(disc(16, 4))))
    library = Library(styles=load_styles(tmp_path))
    check_library(resolve_conditions(["style/ink_wash", "filter", "texture/gray"]), library)
    with pytest.raises(InputError, match="style/line_art needs exemplars"):
        check_library(resolve_conditions(["style"]), library)
    with pytest.raises(InputError, match="shading/photo needs photos"):
        check_library(resolve_conditions(["shading"]), library)


def test_the_command_lists_every_condition_with_its_needs():
    listing = harness("cues").stdout
    assert all(f" {item.name} " in listing for item in all_conditions())
    assert re.search(r"style/ink_wash .* styles:, csgo editor \(GPU\)", listing)
    refused = harness("cues", "oclusion")
    assert (refused.returncode, "'occlusion'" in refused.stderr) == (2, True)
