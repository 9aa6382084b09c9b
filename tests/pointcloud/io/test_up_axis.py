import numpy as np
import pytest
import torch

from benchmarks.accuracy.objects import objects
from focuskit import FocuskitError, open_data, open_model
from focuskit.predict import predict
from focuskit_pointcloud import io
from focuskit_pointcloud.augment.heading import about_y
from focuskit_pointcloud.data.demo import Demo
from focuskit_pointcloud.io.convention import Convention, turn_up
from focuskit_pointcloud.io.standing import AXES, describe
from focuskit_pointcloud.io.up_axis import find_up
from focuskit_pointcloud.modality import PointClouds

DEMO = Demo()


def shapes(name, count=1):
    samples = DEMO.split("test")
    return samples.elements[samples.labels == DEMO.classes.index(name)][:count].double().numpy()


@pytest.fixture(scope="module")
def model():
    return open_model("default", "cpu")


@pytest.mark.parametrize("up", AXES)
def test_predict_finds_the_axis_and_says_so(model, up):
    cloud = 800 * turn_up(shapes("chair")[0], "y", up) + 50
    [found], [told] = predict(cloud, model).predictions, predict(cloud, model, up=up).predictions
    assert (found.notes, told.notes) == ([f"{up} is up, judging by the shape"], [f"{up} is up"])
    assert found.plain == told.plain and found.plain.label == "chair"


def test_a_format_that_fixes_the_axis_is_believed(model, tmp_path):
    io.write(tmp_path / "lying.las", shapes("chair")[0])
    assert predict(tmp_path / "lying.las", model).predictions[0].notes == ["z is up"]


@pytest.mark.parametrize(
    ("stored", "of_format", "taken"),
    [
        ({}, None, None),
        ({"files_up": "x"}, None, "x"),
        ({"files_up": "x"}, "z", "z"),
        ({"files_up": "x", "overrules_format": True}, "z", "x"),
    ],
)
def test_the_format_comes_before_the_checkpoint_unless_training_overruled_it(stored, of_format, taken):
    assert Convention.of(stored).fixed_up(io.Scan.of(np.eye(3), of_format)) == taken


def test_the_description_does_not_depend_on_the_heading():
    cloud = torch.from_numpy(shapes("chair")).float()
    turned = describe(about_y(cloud, torch.tensor([1.0])))
    torch.testing.assert_close(turned[:, AXES.index("y")], describe(cloud)[:, AXES.index("y")], atol=0.02, rtol=0)


def test_a_folder_finds_one_axis_for_all_files_unless_it_states_one(model, tmp_path):
    for name in ("chair", "table"):
        (tmp_path / name).mkdir()
        for at, cloud in enumerate(shapes(name, 3)):
            np.save(tmp_path / name / f"{at}.npy", turn_up(cloud, "y", "z"))
    found = open_data(tmp_path, model.modality)
    assert found.convention["files_up"] == "z" and "z is up" in found.notes[0]
    clouds = found.split("train").elements
    (tmp_path / "up.txt").write_text("Z\n")
    stated = open_data(tmp_path, model.modality)
    assert stated.split("train").elements.equal(clouds) and not stated.notes
    (tmp_path / "up.txt").write_text("north")
    with pytest.raises(FocuskitError, match="has to hold one of"):
        open_data(tmp_path, model.modality)


@pytest.mark.parametrize("kind", ["Pedestrian", "Cyclist"])
def test_real_scans_are_found_to_stand_along_any_axis(model, test_data, kind):
    clouds, axes = objects(test_data, "kitti", "test", [kind], count=24)[kind], AXES * 4
    found = predict([turn_up(cloud, "z", axis) for cloud, axis in zip(clouds, axes, strict=True)], model).predictions
    assert sum(each.notes[0].split()[0] == axis for each, axis in zip(found, axes, strict=True)) >= 21


def test_stray_points_have_no_say_in_the_axis():
    shown = []

    def familiarity(clouds):
        shown.append(clouds.shape[1])
        return torch.zeros(len(clouds))

    rng = np.random.default_rng(0)
    globe = rng.normal(size=(900, 3))
    globe /= np.linalg.norm(globe, axis=1, keepdims=True)
    find_up([io.Scan.of(np.r_[globe, 0.4 * np.eye(3), -0.4 * np.eye(3), [[0, 0, 0]]])], Convention(), familiarity)
    assert shown == [900]


@pytest.mark.parametrize(("trained_on", "taken"), [("ModelNet40", "z"), ("my arrays", "y")])
def test_only_its_own_word_turns_a_scan_for_a_model_that_may_have_trained_on_lying_clouds(model, trained_on, taken):
    card = model.card.model_copy(update={"trained_on": trained_on})
    lying = turn_up(shapes("chair")[0], "y", "z")
    assert PointClouds().read_input(lying, card).notes[0].startswith(taken)  # there is no model to ask
    assert model.modality.read_input(lying, card).notes[0].startswith("z")
