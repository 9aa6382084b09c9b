import json

import numpy as np
import pytest
import trimesh

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud import io

MAP = np.round(np.random.default_rng(0).random((40, 3)) * 50 + [665187, 5648349, 240], 3)
THIRD = np.arange(40) % 3 == 0


def asset(accessor, mode=0, uri="a%20b.bin", **more):
    child = {"mesh": 0, "rotation": [0, 0, 0.5**0.5, 0.5**0.5], "scale": [2, 1, 1]}
    tree = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"translation": [10, 0, 0], "children": [1]}, child, {"mesh": 0}],
        "meshes": [{"primitives": [{"mode": mode, "attributes": {"POSITION": 0}}]}],
        "accessors": [
            {"bufferView": 0, "componentType": 5121, "type": "VEC3", "count": 4, "normalized": True} | accessor
        ],
        "bufferViews": [{"buffer": 0, "byteStride": 4}, {"buffer": 0}],
        "buffers": [{"uri": uri}],
    }
    return json.dumps(tree | more)


@pytest.fixture(autouse=True)
def square(file):
    file("a b.bin", bytes([0, 0, 0, 2, 255, 0, 0, 0, 255, 255, 0, 0, 0, 255, 0, 0]))


def test_points_are_where_the_nodes_of_the_scene_put_them(file):
    scan = io.read(file("a.gltf", asset({})))
    np.testing.assert_allclose(scan.points, [[10, 0, 0], [10, 2, 0], [9, 2, 0], [9, 0, 0]], atol=1e-9)
    assert scan.up == "y"


def test_sparse_values_replace_others(file):
    indices = {"bufferView": 1, "byteOffset": 3, "componentType": 5121}
    sparse = {"count": 1, "indices": indices, "values": {"bufferView": 1, "byteOffset": 2}}
    np.testing.assert_allclose(io.read(file("a.gltf", asset({"sparse": sparse}))).points[2], [10, 0, 1], atol=0.01)


def test_a_fan_is_sampled(file):
    np.testing.assert_allclose(io.read(file("a.gltf", asset({}, mode=6))).points.mean(axis=0), [9.5, 1, 0], atol=0.02)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"uri": "../a.bin"}, "must lie in its folder"),
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "compressed by KHR_draco"),
        ({"nodes": [{"children": [0]}]}, "do not form a tree"),
    ],
)
def test_refusals_name_the_cause(file, changes, cause):
    with pytest.raises(FocuskitError, match=cause):
        io.read(file("a.gltf", asset({}, **changes)))


def test_trimesh_and_focuskit_read_each_other(cleaned, tmp_path):
    trimesh.PointCloud(MAP - MAP[0], np.tile([255, 128, 10, 255], (40, 1))).export(tmp_path / "a.glb")
    [cloud] = trimesh.load_scene(cleaned(tmp_path / "a.glb", THIRD)).dump()
    np.testing.assert_allclose(cloud.vertices, (MAP - MAP[0])[~THIRD], atol=1e-5)
    assert cloud.colors[0].tolist() == [255, 128, 10, 255]


def test_a_mesh_is_never_replaced_by_its_samples(cleaned, tmp_path):
    trimesh.creation.box().export(tmp_path / "a.glb")
    with pytest.raises(FocuskitError, match="point format"):
        cleaned(tmp_path / "a.glb", np.zeros(16384))
