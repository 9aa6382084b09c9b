import pytest
import torch

from focuskit.data.batch import pad
from focuskit.kernels import use_backend
from focuskit_pointcloud.models.compact import Compact
from focuskit_pointcloud.models.gdanet import GDANet
from focuskit_pointcloud.models.pointcnn import PointCNN
from focuskit_pointcloud.models.pointnet import PointNet, PointNetTNet, orthogonality_penalty
from focuskit_pointcloud.models.reference.gdanet import PlainGDANet
from focuskit_pointcloud.models.reference.pointcnn import PlainPointCNN
from focuskit_pointcloud.models.reference.pointnet import PlainPointNet, PlainPointNetTNet
from focuskit_pointcloud.models.reference.rpc import PlainRPC
from focuskit_pointcloud.models.rpc import RPC

TWINS = {
    GDANet: PlainGDANet,
    RPC: PlainRPC,
    PointNet: PlainPointNet,
    PointNetTNet: PlainPointNetTNet,
    PointCNN: PlainPointCNN,
}
each = pytest.mark.parametrize("build", TWINS)


def make(build):
    """A model whose norms have scales of both signs and statistics of real batches."""
    torch.manual_seed(0)
    model = build(num_classes=5, dropout=0, **({"components": 24} if issubclass(build, GDANet | RPC) else {}))
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm1d):
            torch.nn.init.normal_(module.weight)
            torch.nn.init.normal_(module.bias, std=0.3)
            module.momentum = 0.9
    with torch.no_grad():
        model(clouds(6, 64))
    return model.eval()


def clouds(count, size):
    return torch.randn(count, size, 3) * torch.rand(count, 1, 3).add(0.2) / 2


def twins(build):
    fast, plain = make(build), make(TWINS[build])
    plain.load_state_dict(fast.state_dict())
    return fast, plain


def assert_near(actual, expected, tolerance=2e-3):
    assert (actual - expected).norm() <= tolerance * expected.norm()


@pytest.mark.parametrize(("build", "count"), [(GDANet, 936_616), (RPC, 2_782_056), (PointNet, 696_168)])
def test_published_parameter_count(build, count):
    assert sum(p.numel() for p in build().parameters()) == count


@each
def test_logits_and_input_gradient_match_the_plain_twin(build):
    models = twins(build)
    points = clouds(2, 150).requires_grad_()
    fast, plain = (model(points) for model in models)
    assert_near(fast, plain)
    assert_near(*(torch.autograd.grad(logits[:, 0].sum(), points)[0] for logits in (fast, plain)), 2e-2)


@pytest.mark.parametrize(("build", "size"), [(GDANet, 70), (GDANet, 12), (RPC, 40), (PointNet, 40), (PointCNN, 60)])
def test_training_step_matches_the_plain_twin(build, size):
    fast, plain = (model.double().train() for model in twins(build))
    points = clouds(4, size).double()
    for model in (fast, plain):
        model(points).square().sum().backward()
    assert_near(*(torch.cat([p.grad.flatten() for p in model.parameters()]) for model in (fast, plain)), 1e-5)
    statistics = ([v for k, v in model.state_dict().items() if "running" in k] for model in (fast, plain))
    assert_near(*map(torch.cat, statistics), 1e-6)


@each
@pytest.mark.parametrize("backend", ["numba", "plain"])
@torch.no_grad()
def test_a_cloud_gives_the_same_alone_shuffled_or_in_a_ragged_batch(build, backend):
    model = make(build)
    samples = [clouds(1, size)[0] for size in (140, 1, 9, 70)]
    alone = torch.cat([model(sample[None]) for sample in samples])
    points, mask = pad([sample[torch.randperm(len(sample))] for sample in samples])
    with use_backend(backend):
        logits, features = model.logits_and_features(points.masked_fill(~mask[..., None], torch.nan), mask)
    for together, single in zip(logits, alone, strict=True):
        assert_near(together, single)
    assert features.shape[:2] == mask.shape
    assert not features[~mask].any()


@each
def test_trains_on_a_ragged_batch_under_autocast(build):
    model = make(build).train()
    with use_backend("plain"), torch.autocast("cpu", torch.bfloat16):
        logits = model(*pad([clouds(1, size)[0] for size in (40, 3, 33)]))
    logits.float().square().sum().backward()
    assert all(p.grad.isfinite().all() for p in model.parameters())


def test_the_t_net_regulariser_joins_the_loss():
    fast, plain = (model.double().train() for model in twins(PointNetTNet))
    points, outputs = clouds(4, 20).double(), []
    plain.align_features.head.register_forward_hook(lambda _, __, out: outputs.append(out))
    (0 * fast(points).sum()).backward()
    plain(points)
    orthogonality_penalty(outputs[0].view(4, 64, 64) + torch.eye(64)).backward()
    assert_near(fast.lift.linear.weight.grad, plain.lift.linear.weight.grad, 1e-6)


def test_compact_trains_as_it_would_on_the_whole_embedding():
    points, mask, results = torch.randn(3, 90, 3), torch.rand(3, 90) < 0.8, []
    for whole in (False, True):
        torch.manual_seed(0)
        model = Compact(5).train()
        logits = (
            model.head.each(model._pool(*model._encode(points, mask))) if whole else model.member_logits(points, mask)
        )
        logits.sin().mean().backward()
        results.append((logits, [each.grad for each in model.parameters()], list(model.buffers())))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-2)
