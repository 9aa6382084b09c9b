import pytest
import torch

from focuskit import FocuskitError, Refocuser, pad
from focuskit_pointcloud.models import DGCNN, Compact
from focuskit_pointcloud.models.reference.dgcnn import PlainDGCNN


@pytest.mark.parametrize("points", [48, 7])  # 7 is fewer than k
def test_dgcnn_matches_the_edge_tensor_formulation(points):
    fused, plain, x = DGCNN(dropout=0), PlainDGCNN(dropout=0), torch.randn(6, points, 3)
    for edge in fused.edges:
        edge.norm.weight.data.normal_()  # negative scales turn the maximum into a minimum
    plain.load_state_dict(fused.state_dict())
    for training in (True, False):
        results = []
        for model in (fused, plain):
            logits = model.train(training)(leaf := x.clone().requires_grad_())
            gradients = torch.autograd.grad(logits.sin().sum(), [leaf, *model.parameters()])
            results.append([logits, *gradients, *(buffer for buffer in model.buffers() if buffer.ndim)])
        for ours, expected in zip(*results, strict=True):
            assert (ours - expected).norm() <= 2e-3 * expected.norm() + 1e-3


@pytest.mark.parametrize("architecture", [DGCNN, Compact])
class TestEveryClassifier:
    @pytest.mark.parametrize("influence", ["argmax", "votes-by-area", "votes-off-surface"])
    def test_a_result_ignores_batch_mates_padding_and_order(self, architecture, influence):
        refocuser = Refocuser(architecture(), influence=influence)
        coarse = torch.randn(150, 3).mul(4).round() / 4  # many equal distances
        clouds = [coarse, torch.randn(1, 3), torch.randn(5, 3), torch.randn(30, 3).repeat(3, 1), torch.ones(40, 3)]
        points, mask = pad(clouds)
        order = torch.randperm(150)
        together = refocuser(points.masked_fill(~mask[..., None], torch.nan)[:, order], mask[:, order])
        for at, cloud in enumerate(clouds):
            alone = refocuser(cloud[None])
            torch.testing.assert_close(together.focus[at], alone.focus[0], atol=1e-4, rtol=0)
            torch.testing.assert_close(together.logits[at], alone.logits[0], atol=1e-4, rtol=0)

    def test_padding_does_not_reach_the_norm_statistics(self, architecture):
        x, models = torch.randn(3, 40, 3), [architecture(), architecture()]
        models[1].load_state_dict(models[0].state_dict())
        models[0](x[:, :9])
        models[1](x, (torch.arange(40) < 9).expand(3, -1))
        torch.testing.assert_close(*(list(model.buffers())[:12] for model in models))

    def test_a_batch_of_one_trains(self, architecture):
        model = architecture(num_classes=5)
        model(torch.randn(1, 30, 3)).sum().backward()
        assert all(weight.grad.isfinite().all() for weight in model.parameters())

    @pytest.mark.parametrize(
        ("x", "cause"), [(torch.full((1, 9, 3), torch.nan), "NaN"), (torch.ones(1, 3, 9), "shape")]
    )
    def test_bad_input_is_named(self, architecture, x, cause):
        with pytest.raises(FocuskitError, match=cause):
            architecture()(x)


def test_compact_gives_the_same_layers_with_and_without_a_gradient():
    """Without one, it puts its graph in the caller's order instead of its features."""
    model, clouds = Compact().eval(), torch.randn(3, 70, 3)
    expected = model.logits_and_layers(clouds)
    with torch.no_grad():
        torch.testing.assert_close(model.logits_and_layers(clouds), expected, atol=1e-5, rtol=1e-4)
