import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from focuskit import FocuskitError, Samples, open_model, pad
from focuskit_pointcloud.corruptions import CORRUPTIONS
from focuskit_pointcloud.data.demo import Demo
from focuskit_pointcloud.io.conform import conform
from focuskit_pointcloud.io.convention import Convention, normalise, turn_up

SHAPES = Demo().split("test")[:10]
CLOUDS = torch.stack([torch.from_numpy(normalise(cloud.double().numpy())[0]) for cloud in SHAPES.elements])


def conformed(clouds, mask=None, **convention):
    return conform(clouds, clouds[..., 0].isfinite() if mask is None else mask, Convention(**convention))


@given(st.integers(0, 9), st.sampled_from([1e-3, 0.1, 0.5, 4, 25.4, 1000]), st.sampled_from([0, 2, -300]))
def test_another_unit_or_place_is_undone_for_that_cloud_alone(at, scale, shift):
    clouds = CLOUDS.double()
    clouds[at] = scale * clouds[at] + shift
    given_clouds, result = clouds.clone(), conformed(clouds)
    torch.testing.assert_close(result[at].float(), CLOUDS[at], atol=1e-5, rtol=0)
    assert result[torch.arange(10) != at].equal(clouds[torch.arange(10) != at]) and clouds.equal(given_clouds)


@pytest.mark.parametrize("move", [lambda cloud: cloud + torch.tensor([1.2, 0, 0]), lambda cloud: (cloud + 1) / 2])
def test_a_cloud_beside_the_ball_or_in_the_unit_cube_is_centred(move):
    torch.testing.assert_close(conformed(move(CLOUDS)), CLOUDS, atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_corrupted_clouds_stay_as_they_are(name):
    damaged = CORRUPTIONS[name](SHAPES, 5, np.random.default_rng(0))
    assert conformed(damaged.elements, damaged.valid) is damaged.elements


def test_strays_attacks_a_filled_cube_and_a_fragment_stay_as_they_are():
    strays = torch.cat([CLOUDS, 1000 + torch.randn(10, 50, 3)], dim=1)
    cube = CLOUDS / CLOUDS.abs().amax(dim=(1, 2), keepdim=True)
    for clouds in (
        strays,
        CLOUDS + 0.16 * torch.randn_like(CLOUDS).sign(),
        cube,
        CLOUDS[:1] / 4 + torch.tensor([0.3, 0, 0]),
    ):
        assert conformed(clouds) is clouds


def test_padding_has_no_say():
    clouds, mask = pad([500 * CLOUDS[0, :100] + 2000, CLOUDS[1]])
    alone = conformed(clouds[:1, :100])
    assert conformed(clouds, mask)[0, :100].equal(alone[0]) and alone.norm(dim=2).max() == pytest.approx(1)


def test_a_raw_cloud_is_turned_as_the_training_files_were():
    raw = torch.from_numpy(turn_up(CLOUDS.numpy(), "y", "z")).float() * 500
    torch.testing.assert_close(conformed(raw, files_up="z"), CLOUDS, atol=1e-5, rtol=0)


def test_training_data_in_another_ball_sets_the_size():
    convention = Convention.measured(Samples(50 * CLOUDS, SHAPES.labels)).stored()
    assert conformed(50 * CLOUDS, **convention).equal(50 * CLOUDS)
    torch.testing.assert_close(conformed(CLOUDS, **convention), 50 * CLOUDS, atol=1e-3, rtol=0)


def test_training_data_without_normalisation_keeps_its_sizes_and_refuses_other_units():
    metres = CLOUDS * torch.linspace(1, 5, 10)[:, None, None] + 3
    convention = Convention.measured(Samples(metres, SHAPES.labels)).stored()
    assert convention["normalisation"] == "none" and conformed(metres, **convention) is metres
    torch.testing.assert_close(conformed(metres + 100, **convention), metres, atol=1e-4, rtol=0)
    with pytest.raises(FocuskitError, match="trained on radii from 1 to 5"):
        conformed(1000 * metres, **convention)


def test_an_opened_model_conforms_what_it_is_given():
    refocuser = open_model("default", "cpu").refocuser()
    torch.testing.assert_close(
        refocuser(500 * CLOUDS[3:4] + 2000).logits, refocuser(CLOUDS[3:4]).logits, atol=0.05, rtol=0
    )
