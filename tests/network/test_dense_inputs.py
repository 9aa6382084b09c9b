import pytest
import torch
from torch import nn

from focuskit import FocuskitError, Refocuser


def pooled(layer, pool):
    return nn.Sequential(layer, nn.ReLU(), pool(1), nn.Flatten(), nn.Linear(4, 2))


@pytest.mark.parametrize("channels", [1, 6])
def test_the_elements_of_a_volume_are_patches_and_not_its_channels(channels):
    model = pooled(nn.Conv3d(channels, 4, 3), nn.AdaptiveMaxPool3d)
    refocuser = Refocuser(model, policy="none").calibrate(torch.rand(40, channels, 12, 12, 12), shares=(1.0,))
    volumes = torch.rand(2, channels, 12, 12, 12)
    volumes[:, :, :3, :3, :3] = 9
    result = refocuser(volumes)
    assert result.influence.shape == (2, 216) and result.flagged.all()


def test_a_value_that_is_usual_only_in_another_column_is_flagged():
    model, scales = nn.Sequential(nn.Linear(12, 32), nn.ReLU(), nn.Linear(32, 3)), torch.logspace(-2, 1, 12)
    refocuser = Refocuser(model).calibrate(torch.randn(200, 12) * scales)
    rows = torch.randn(300, 12) * scales
    assert refocuser(rows).flagged.float().mean() < 0.12
    rows[:, 0] = 1
    result = refocuser(rows)
    assert result.flagged.all() and result.reasons[0][0].startswith("unusual values")


@pytest.mark.parametrize(
    ("shape", "words"), [((0, 2, 100), "is empty"), ((4, 3, 100), r"\(4, 3, 100\).*first sample, input \(1, 2, 100\)")]
)
def test_a_series_of_another_shape_is_refused(shape, words):
    refocuser = Refocuser(pooled(nn.Conv1d(2, 4, 7), nn.AdaptiveMaxPool1d))
    refocuser(torch.randn(6, 2, 100))
    with pytest.raises(FocuskitError, match=words):
        refocuser(torch.randn(shape))


def test_a_spectrogram_without_a_channel_axis_is_cut_into_patches():
    model = nn.Sequential(nn.Unflatten(1, (1, -1)), pooled(nn.Conv2d(1, 4, 3), nn.AdaptiveMaxPool2d))
    spectrograms = torch.randn(3, 20, 60)
    result = Refocuser(model, policy="fixed:200")(spectrograms)
    assert result.influence.shape == (3, 300) and (result.kept.sum(dim=1) == 200).all()
    torch.testing.assert_close(result.plain_logits, model(spectrograms))


def test_a_model_in_double_precision_is_not_taken_for_a_random_one():
    refocuser = Refocuser(pooled(nn.Conv1d(3, 4, 1), nn.AdaptiveMaxPool1d).double())
    refocuser(torch.randn(4, 3, 50).double())
    assert refocuser.network.kind == "points" and "random" not in refocuser.network.describe()


class WithPatient(nn.Module):
    def __init__(self):
        super().__init__()
        self.scan, self.head = pooled(nn.Conv2d(3, 4, 3), nn.AdaptiveMaxPool2d), nn.Linear(5, 3)

    def forward(self, image, patient):
        return self.head(torch.cat([self.scan(image), patient], dim=1))


def test_an_image_beside_other_numbers_is_still_an_image():
    model, inputs = WithPatient(), (torch.randn(2, 3, 24, 24), torch.randn(2, 3))
    refocuser = Refocuser(model)
    torch.testing.assert_close(refocuser(*inputs).logits, model(*inputs))
    assert refocuser.network.kind == "image" and refocuser.network.layers()


class Clip(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = pooled(nn.Conv3d(3, 4, 3), nn.AdaptiveAvgPool3d)

    def forward(self, frames):
        return self.net(frames.transpose(1, 2))


def test_a_model_without_a_layer_to_read_flags_by_the_values_at_any_size():
    refocuser = Refocuser(Clip(), policy="none").calibrate(torch.rand(60, 8, 3, 6, 6))
    clips = torch.rand(40, 7, 3, 6, 6)
    assert not refocuser.network.layers() and refocuser(clips).flagged.float().mean() < 0.3
    clips[:, 2, :, :2] = -5
    assert all(reasons[0].startswith("unusual values") for reasons in refocuser(clips).reasons)


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(3, 8), nn.Linear(8, 50)

    def forward(self, steps, lengths):
        return self.head(self.lstm(nn.utils.rnn.pack_padded_sequence(steps, lengths, True, False))[1][0][-1])


def test_lengths_are_told_from_labels():
    steps, lengths, labels = torch.randn(3, 40, 3), torch.tensor([40, 25, 31]), torch.tensor([0, 1, 30])
    network = Refocuser(Packed()).network
    unlabelled, whole = network.samples((steps, lengths)), network.samples((steps, labels))
    assert unlabelled.valid.sum(dim=1).equal(lengths) and (unlabelled.labels < 0).all()
    assert whole.valid.all() and whole.labels.equal(labels)


class Siamese(WithPatient):
    def forward(self, before, after):
        return self.scan(before) - self.scan(after)


def test_the_colours_of_a_pair_of_images_are_not_taken_for_elements():
    with pytest.raises(FocuskitError, match="before and after are separate images"):
        Refocuser(Siamese())(*torch.randn(2, 4, 3, 16, 16))


class ChannelsLast(nn.Module):
    def forward(self, images):
        return images.movedim(-1, 1)


def test_many_bands_may_come_last():
    refocuser = Refocuser(nn.Sequential(ChannelsLast(), pooled(nn.Conv2d(13, 4, 3), nn.AdaptiveAvgPool2d)))
    assert refocuser(torch.randn(2, 28, 28, 13)).influence.shape == (2, 196)
