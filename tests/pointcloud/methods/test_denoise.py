import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

import focuskit
from focuskit import FocuskitError
from focuskit.refocus.policy import Draft
from focuskit_pointcloud.data.demo import Demo
from focuskit_pointcloud.methods.denoise import Denoise


@pytest.fixture(scope="module")
def reader():
    return focuskit.open_model("default", "cpu").refocuser()


def sphere(noise, seed=0, size=1024):
    generator = torch.Generator().manual_seed(seed)
    points = 0.5 * functional.normalize(torch.randn(1, size, 3, generator=generator), dim=2)
    return points + noise * torch.randn(points.shape, generator=generator)


def denoised(reader, points, mask=None, below=0.55):
    mask = torch.ones(points.shape[:2], dtype=torch.bool) if mask is None else mask
    return Denoise(below)(Draft(reader, points, mask))[0]


def test_a_noisy_cloud_comes_nearer_its_surface_and_a_clean_one_stays(reader):
    points = torch.cat([sphere(0.05), sphere(0)])
    after = denoised(reader, points)
    assert after[0].norm(dim=1).std() < 0.7 * points[0].norm(dim=1).std()
    assert after[1].equal(points[1])


@settings(max_examples=8, deadline=None, derandomize=True)
@given(seed=st.integers(0, 99), padding=st.integers(1, 40))
def test_order_padding_and_other_channels_change_nothing(reader, seed, padding):
    points = sphere(0.1, seed, 200)
    order = torch.randperm(200 + padding, generator=torch.Generator().manual_seed(seed))
    coloured = functional.pad(functional.pad(points, (0, 0, 0, padding), value=5), (0, 2), value=7)[:, order]
    after = denoised(reader, coloured, order[None] < 200, 1)[:, order.argsort()]
    assert not after[:, :200, :3].equal(points) and (after[..., 3:] == 7).all()
    torch.testing.assert_close(after[:, :200, :3], denoised(reader, points, below=1))


def test_a_bad_setting_is_refused():
    with pytest.raises(FocuskitError, match="flatness"):
        Denoise(2)


def test_mend_drops_more_of_a_blob_than_upright_and_smooths_noise(reader):
    data, mending = Demo(), reader.changed(policy="mend")
    samples = data.split("test")[:6]
    blobs = data.corrupt(samples, "add_local", 3).elements
    left = [each(blobs).kept[:, 1024:].sum() for each in (mending, reader)]
    assert left[0] < left[1] / 2
    noisy = mending(data.corrupt(samples, "jitter", 5).elements)
    assert sum("smoothed" in each for each in noisy.edits) >= 4
    assert sum("smoothed" in each for each in mending(samples.elements).edits) <= 2
