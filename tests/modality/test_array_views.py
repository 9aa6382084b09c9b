"""How the input of a user's own module is drawn."""

import base64
import io

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import focuskit


def scene_of(convolution, pool, samples):
    module = nn.Sequential(convolution, nn.ReLU(), pool, nn.Flatten(), nn.Linear(4, 2))
    data = samples + 0.01 * torch.randn(12, *samples.shape), torch.arange(12) % 2
    analysis = focuskit.analyze(module, data, corruptions=["noise"], influence="argmax", policy="none", examples=1)
    scene = analysis.sets[0].examples[0].view.scene
    return scene, np.asarray(Image.open(io.BytesIO(base64.b64decode(scene.jpeg))), float) / 255


@pytest.mark.parametrize("channels", [1, 3])
def test_an_image_is_drawn_as_a_picture(channels):
    image = torch.zeros(channels, 28, 28)
    image[:, :8, 20:] = 1
    scene, pixels = scene_of(nn.Conv2d(channels, 4, 3), nn.AdaptiveMaxPool2d(1), image)
    assert (scene.kind, scene.grid) == ("picture", (14, 14))
    assert pixels[:8, 20:].min() > 0.7 and pixels[10:].max() < 0.3


def test_a_series_is_drawn_as_a_curve():
    _, pixels = scene_of(nn.Conv1d(1, 4, 3), nn.AdaptiveMaxPool1d(1), torch.linspace(0, 1, 96)[None])
    heights = 1 - pixels.argmin(axis=0)[8:-8] / len(pixels)
    assert heights == pytest.approx(np.linspace(0.07, 0.93, len(heights)), abs=0.08)
