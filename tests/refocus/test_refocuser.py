import pytest
import torch
from captum.attr import DeepLift
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from focuskit import FocuskitError, Refocuser, pad
from focuskit.influence import PROVIDERS, Captum
from focuskit.refocus.filter import adaptive_count, keep_least


class Foreign(nn.Module):
    """A network that knows nothing of masks."""

    def __init__(self, first=False, wrap=lambda logits: logits):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.wrap = first, wrap
        self.body = nn.Sequential(nn.Conv1d(3, 16, 1), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout())
        self.turn, self.head = nn.Identity(), nn.Linear(16, 4)

    def forward(self, x):
        features = self.turn(self.body(x if self.first else x.mT).mT)
        return self.wrap(self.head(features.amax(dim=1) + features.mean(dim=1)))


@pytest.mark.parametrize("influence", [*PROVIDERS, Captum(DeepLift)])
@pytest.mark.filterwarnings("ignore:Setting forward")
def test_a_result_ignores_batch_mates_padding_and_order(influence):
    refocuser = Refocuser(Foreign(), "body", influence=influence, policy="adaptive")
    samples = [torch.randn(size, 3) for size in (40, 1, 16, 40)]
    elements, mask = pad(samples)
    order = torch.randperm(40)
    together = refocuser(elements.masked_fill(~mask[..., None], torch.nan)[:, order], mask[:, order])
    for at, sample in enumerate(samples):
        alone, back = refocuser(sample[None]), order.argsort()[: len(sample)]
        torch.testing.assert_close(together.logits[at], alone.logits[0])
        torch.testing.assert_close(together.influence[at, back], alone.influence[0])
        assert together.kept[at, back].equal(alone.kept[0])
    assert not together.kept[~mask[:, order]].any()


@pytest.mark.parametrize("wrap", [lambda z: (z, None), lambda z: {"hidden": -z, "logits": z}])
@pytest.mark.parametrize("layer", ["body", "turn"])
@pytest.mark.parametrize("size", [16, 21])  # 16 elements and 16 channels: the shape alone cannot tell
def test_any_layout_and_output_gives_the_same(wrap, layer, size):
    x = torch.randn(2, size, 3)
    model = Foreign().eval()
    features = model.body(x.mT)
    expected = torch.stack([each.argmax(1)[each.amax(1) > each.amin(1)].bincount(minlength=size) for each in features])
    result = Refocuser(Foreign(True, wrap), layer, input_channels="first")(x)
    assert result.influence.equal(expected.float())
    torch.testing.assert_close(result.plain_logits, model(x))


def test_algorithm_1():
    model, x = Foreign().eval(), torch.randn(1, 50, 3)
    result = Refocuser(model, "body", policy="adaptive")(x)
    assert result.kept.sum() == int((1 - result.focus) * 50)
    assert result.influence[result.kept].max() <= result.influence[~result.kept].min()
    torch.testing.assert_close(result.logits, model(x[result.kept][None]))


def test_fixed_k_respects_the_size_and_the_models_floor():
    batch = pad([torch.randn(size, 3) for size in (30, 4)])
    assert Refocuser(Foreign(), "body", policy="fixed:10")(*batch).kept.sum(1).tolist() == [10, 4]
    assert Refocuser(Foreign(), "body", policy="fixed:1", min_elements=8)(*batch).kept.sum(1).tolist() == [8, 4]


def test_no_influence_at_all_keeps_everything():
    result = Refocuser(Foreign(), "body", policy="adaptive")(torch.ones(1, 9, 3))
    assert result.influence.sum() == 0 and result.focus == 0 and result.kept.all()


def test_the_model_is_left_as_found():
    model = Foreign()
    model.body[3].eval()
    before = {name: value.clone() for name, value in model.state_dict().items()}
    for influence in ("argmax", "saliency"):
        Refocuser(model, "body", influence=influence)(torch.randn(2, 9, 3))
    assert model.training and not model.body[3].training and not model.body._forward_hooks
    assert all(weight.grad is None for weight in model.parameters())
    torch.testing.assert_close(model.state_dict(), before)


def test_calibration_on_a_loader_gives_verdicts():
    data = torch.utils.data.TensorDataset(torch.randn(200, 64, 3), torch.zeros(200))
    refocuser = Refocuser(Foreign(), "body").calibrate(torch.utils.data.DataLoader(data, 199))
    x = torch.randn(200, 64, 3)
    assert (refocuser(x).verdict != 0).float().mean() < 0.12
    assert refocuser(x).kept.all(dim=1).float().mean() > 0.7  # most clean samples are now left alone
    x[:, 0], x[:, 1] = 50, -50
    assert (refocuser(x).verdict == 1).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (
            lambda: Refocuser(Foreign(), "body")(torch.tensor([[[0.0, 0, 0]], [[0, torch.nan, 0]]])),
            "sample 1 holds NaN",
        ),
        (lambda: Refocuser(Foreign(), "body")(torch.ones(1, 2, 3), torch.zeros(1, 2)), "no elements"),
        (lambda: Refocuser(Foreign(), "bodi"), "closest are: body"),
        (lambda: Refocuser(Foreign(), "head")(torch.ones(1, 9, 3)), "not a feature vector for each"),
        (lambda: Refocuser(Foreign(), policy="fixed:many"), "expected fixed:COUNT"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(FocuskitError, match=cause):
        call()


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=1, max_size=20), st.integers(0, 25))
def test_the_filter_keeps_the_lowest(rows, count):
    scores, mask = torch.tensor([[float(score) for score, _ in rows]]), torch.tensor([[valid for _, valid in rows]])
    tiebreak = torch.randperm(len(rows))[None]
    ranked = sorted(mask[0].nonzero()[:, 0].tolist(), key=lambda at: (scores[0, at], tiebreak[0, at]))
    assert keep_least(scores, tiebreak, mask, count)[0].nonzero()[:, 0].tolist() == sorted(ranked[:count])


def test_k_is_not_lost_to_rounding():
    assert adaptive_count(torch.tensor([0.1, 0.0, 0.25]), torch.tensor([1000, 7, 10])).tolist() == [900, 7, 7]
