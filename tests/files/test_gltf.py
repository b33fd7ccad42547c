import base64
import json

import DracoPy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from cuescope.scene.errors import MeshError
from cuescope.scene.files import load_mesh, mesh_from_glb
from support.mesh_files import TRIANGLE, Gltf, area_vectors, corners, png, write_files


def read(document):
    return mesh_from_glb(document.glb())


@given(st.integers(0, 1000))
def test_nested_transforms(seed):
    rng = np.random.default_rng(seed)
    turn, scale, move = Rotation.random(rng=rng), rng.normal(size=3), rng.normal(size=3)
    matrix = np.vstack([rng.normal(size=(3, 4)), [0, 0, 0, 1]])
    document = Gltf()
    document.primitive["attributes"]["NORMAL"] = document.accessor([[0, 0, 1]] * 3)
    child = {"mesh": 0, "rotation": list(turn.as_quat()), "scale": list(scale), "translation": list(move)}
    document["nodes"] = [{"matrix": list(matrix.T.ravel()), "children": [1]}, child]
    mesh = read(document)
    assert np.allclose(mesh.vertices, (turn.apply(TRIANGLE * scale) + move) @ matrix[:3, :3].T + matrix[:3, 3])
    outwards = area_vectors(mesh)[0]
    assert np.allclose(mesh.normals, outwards / np.linalg.norm(outwards), atol=1e-4)


def test_only_the_default_scenes_visible_nodes_are_read():
    document = Gltf()
    hidden = {"extensions": {"KHR_node_visibility": {"visible": False}}, "children": [3]}
    document["nodes"] = [{"mesh": 0}, {"mesh": 0, "translation": [0, 0, 7]}, hidden, {"mesh": 0}]
    document["nodes"].append({"mesh": 0, "scale": [0, 0, 0]})
    document.update(scenes=[{"nodes": [0]}, {"nodes": [1, 2, 4]}], scene=1)
    assert corners(read(document))[..., 2].tolist() == [[7, 7, 7]]


def test_instances_are_placed_inside_their_node():
    document = Gltf()
    attributes = {
        "TRANSLATION": document.accessor([[0, 0, 1], [0, 0, 2]]),
        "SCALE": document.accessor([[1, 1, 1], [-1, 1, 1]]),
    }
    document["nodes"][0] |= {"scale": [1, 1, 10], "extensions": {"EXT_mesh_gpu_instancing": {"attributes": attributes}}}
    mesh = read(document)
    assert corners(mesh)[:, 0, 2].tolist() == [10, 20]
    assert area_vectors(mesh).tolist() == [[0, 0, 0.5]] * 2


@pytest.mark.parametrize(("mode", "order"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_strips_and_fans(mode, order):
    document = Gltf(np.float32([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]))
    document.primitive |= {"mode": mode, "indices": document.accessor(order, np.uint8)}
    assert area_vectors(read(document)).tolist() == [[0, 0, 0.5]] * 2


def test_sparse_quantised_and_interleaved_accessors():
    document = Gltf()
    rows = np.int16([[0, 0, 0, 99], [32767, 0, 0, 99], [5, 5, 5, 99]])
    sparse = {
        "count": 1,
        "indices": {"bufferView": document.view(b"\2"), "componentType": 5121},
        "values": {"bufferView": document.view(np.int16([0, -32768, 0]).tobytes())},
    }
    view = document.view(rows.tobytes(), byteStride=8)
    document["accessors"][0] |= {"bufferView": view, "componentType": 5122, "normalized": True, "sparse": sparse}
    assert read(document).vertices.tolist() == [[0, 0, 0], [1, 0, 0], [0, -1, 0]]


def test_default_morph_weights_and_the_nodes_own():
    document = Gltf()
    document.primitive["targets"] = [{"POSITION": document.accessor([[0, 0, 4]] * 3)}]
    document["meshes"][0]["weights"] = [0.5]
    document.update(nodes=[{"mesh": 0}, {"mesh": 0, "weights": [0.25]}], scenes=[{"nodes": [0, 1]}])
    assert corners(read(document))[:, 0, 2].tolist() == [2, 1]


def test_joints_place_a_skin_and_its_node_does_not():
    document = Gltf()
    document.primitive["attributes"] |= {
        "JOINTS_0": document.accessor([[0, 1, 0, 0]] * 3, np.uint8),
        "WEIGHTS_0": document.accessor([[1, 0, 0, 0], [0.5, 0.5, 0, 0], [0, 1, 0, 0]]),
    }
    bound = np.float32([np.eye(4), np.eye(4)])
    bound[1, 3, 2] = -1  # stored by columns
    document["skins"] = [{"joints": [1, 2], "inverseBindMatrices": document.accessor(bound)}]
    joints = [{"translation": [0, 0, 2], "children": [2]}, {"translation": [0, 0, 5]}]
    document["nodes"] = [{"mesh": 0, "skin": 0, "translation": [9, 9, 9]}, *joints]
    assert read(document).vertices.tolist() == [[0, 0, 2], [1, 0, 4], [0, 1, 6]]


def test_texture_set_transform_and_wrap():
    moved = {"offset": [10, 20], "scale": [2, 3], "rotation": np.pi / 2, "texCoord": 1}
    document = Gltf().textured(png((1, 2, 3, 0), mode="RGBA"), extensions={"KHR_texture_transform": moved})
    document.primitive["attributes"]["TEXCOORD_1"] = document.accessor([[1, 0], [0, 1], [0, 0]])
    document.update(samplers=[{"wrapS": 33071, "wrapT": 33648}], textures=[{"source": 0, "sampler": 0}])
    mesh = read(document)
    assert np.allclose(mesh.uv, [[10, 18], [13, 20], [10, 20]])
    assert mesh.materials[0].wrap == ("clamp", "mirror")
    assert mesh.materials[0].texture[0, 0].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "material",
    [
        {"pbrMetallicRoughness": {"baseColorFactor": [0.1, 0.2, 0.3, 1], "metallicFactor": 0}},
        {"pbrMetallicRoughness": {"baseColorFactor": [0.1, 0.2, 0.3, 1]}, "extensions": {"KHR_materials_unlit": {}}},
        {"pbrMetallicRoughness": {"baseColorFactor": [0, 0, 0, 1]}, "emissiveFactor": [0.1, 0.2, 0.3]},
        {"extensions": {"KHR_materials_pbrSpecularGlossiness": {"diffuseFactor": [0.1, 0.2, 0.3, 1]}}},
    ],
)
def test_ways_to_state_a_colour(material):
    document = Gltf()
    document.primitive["material"], document["materials"] = 0, [material]
    (found,) = read(document).materials
    assert (found.colour, found.metallic) == ((0.1, 0.2, 0.3), 0)


def test_a_text_file_with_outside_and_embedded_data(tmp_path):
    document = Gltf().textured("my%20m%C3%A4p.png")
    document["buffers"] = [
        {"uri": "data:application/octet-stream;base64," + base64.b64encode(document.binary).decode()}
    ]
    write_files(tmp_path, {"A.GLTF": "\ufeff" + json.dumps(document), "my mäp.png": png((4, 5, 6))})
    assert load_mesh(tmp_path / "A.GLTF").materials[0].texture[0, 0].tolist() == [4, 5, 6]


@pytest.mark.parametrize("form", ["{name}", "{path}", "../{folder}/{name}", "file://{path}"])
def test_an_untrusted_glb_reads_no_file(tmp_path, monkeypatch, form):
    monkeypatch.chdir(write_files(tmp_path, {"a.png": png((4, 5, 6)), "a.bin": TRIANGLE.tobytes()}))
    image, buffer = (form.format(name=name, path=tmp_path / name, folder=tmp_path.name) for name in ("a.png", "a.bin"))
    outside = Gltf()
    outside["buffers"] = [{"uri": buffer, "byteLength": 36}]
    for document in (Gltf().textured(image), outside):
        with pytest.raises(MeshError, match="not self-contained"):
            read(document)


def test_no_glb_fetches_an_address(tmp_path, data_server):
    document = Gltf().textured(f"{data_server.address}/a.png")
    with pytest.raises(MeshError, match="not self-contained"):
        read(document)
    with pytest.raises(MeshError, match="never fetched"):
        load_mesh(write_files(tmp_path, {"a.glb": document.glb()}) / "a.glb")
    assert not data_server.requests


def _instanced(document):
    count = document.accessor([[0, 0, 0]], count=10_000_001)
    document["nodes"][0]["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": count}}}


def _meshopt_bomb(document):
    packed = {"buffer": 0, "byteLength": 36, "count": 10**7, "byteStride": 256, "mode": "ATTRIBUTES"}
    document["bufferViews"][0]["extensions"] = {"EXT_meshopt_compression": packed}


def _draco(document, data):
    packed = {"bufferView": document.view(data), "attributes": {"POSITION": 0}}
    document.primitive["extensions"] = {"KHR_draco_mesh_compression": packed}


def _draco_bomb(document):
    data = DracoPy.encode(TRIANGLE, np.array([[0, 1, 2]]), preserve_order=True)
    assert data[11] == 1  # the number of faces
    _draco(document, data[:11] + b"\x80\x80\x80\x40" + data[12:])


FAULTS = {
    "point cloud": lambda document: document.primitive.update(mode=0),
    "empty": lambda document: document.update(scenes=[{}]),
    "NaN": lambda document: document.primitive["attributes"].update(POSITION=document.accessor(TRIANGLE * np.nan)),
    "beyond the 3": lambda document: document.primitive.update(indices=document.accessor([0, 1, 3], np.uint8)),
    "past the end": lambda document: document["accessors"][0].update(count=6),
    "own ancestor": lambda document: document["nodes"][0].update(children=[0]),
    "two parents": lambda document: document.update(nodes=[{"children": [1, 1]}, {"mesh": 0}]),
    "EXT_unheard_of": lambda document: document.update(extensionsRequired=["EXT_unheard_of"]),
    "texture 0: .*cut off": lambda document: document.textured(png((1, 2, 3), (64, 64))[:60]),
    "limit of 80,000,000 pixels": lambda document: document.textured(png(0, (9000, 9000), "1")),
    "Draco": lambda document: _draco(document, b"DRACO, but not really"),
    "1,000,000,000 faces": lambda document: document["accessors"][0].update(count=3 * 10**9),
    "10,000,001 faces": _instanced,
    "bytes once unpacked": _meshopt_bomb,
    "134,217,728 faces": _draco_bomb,
}


@pytest.mark.parametrize("cause", FAULTS)
def test_faults_and_limits(cause):
    document = Gltf()
    FAULTS[cause](document)
    with pytest.raises(MeshError, match=cause):
        read(document)


def test_a_glb_cut_off_anywhere_is_refused():
    whole = Gltf().glb()
    for end in range(4, len(whole)):
        with pytest.raises(MeshError, match="cut off"):
            mesh_from_glb(whole[:end])


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


@settings(max_examples=300)
@given(st.integers(0, 10**6), st.sampled_from([None, -1, 1, 0.5, 10**12, "x", [], {}, [[]], float("nan")]))
def test_any_wrong_value_gives_a_mesh_or_a_mesh_error(place, value):
    document = Gltf().textured(png((1, 2, 3)))
    document["nodes"][0]["scale"] = [1, 2, 3]
    places = list(_places(document))
    holder, key = places[place % len(places)]
    holder[key] = value
    try:
        assert np.isfinite(read(document).vertices).all()
    except MeshError as error:
        assert str(error).startswith("the GLB: ")
