import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn

from focuskit import FocuskitError, Network, Refocuser
from focuskit.influence import provider
from focuskit.network.hooks import tensors_in
from tests.network import zoo


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def read(network, *inputs, **named):
    elements, mask = network.split(*inputs, **named)
    with network.running():
        return network.logits_and_features(elements, mask)


@pytest.mark.parametrize("name", zoo.ZOO)
def test_a_module_keeps_its_own_answer_and_is_told_what_it_is(name):
    build, make_inputs, kind, size, output = zoo.ZOO[name]
    module, inputs = build().eval(), make_inputs()
    refocuser = Refocuser(module)
    result, network = refocuser(*inputs), refocuser.network
    given = tensors_in(module(*inputs))
    own = given.get("scores", given["1"] if name == "features first" else next(iter(given.values())))
    torch.testing.assert_close(result.logits, own.float(), atol=2e-3 if name == "half" else 1e-5, rtol=1e-4)
    assert (network.kind, result.influence.shape[1]) == (kind, size)
    assert output in network.describe() and network.layer_name in network.describe()


@pytest.mark.parametrize("name", zoo.ZOO)
def test_a_dropped_element_has_no_say_and_neither_do_batch_mates(name):
    build, make_inputs = zoo.ZOO[name][:2]
    network = Network(build())
    elements, mask = network.split(*make_inputs())
    whole = mask.clone()
    mask[0, 1:4] = False
    other = elements.clone()
    other[0, 1:4, ...][..., : network.width if elements.ndim > 2 else None] = 7
    with network.running():
        logits, changed = network.logits(elements, mask), network.logits(other, mask)
        alone, undropped = network.logits(elements[:1], mask[:1]), network.logits(other, whole)
    kept = mask if network.output.per_element else slice(None)
    torch.testing.assert_close(changed[kept], logits[kept])
    torch.testing.assert_close(alone, logits[:1], atol=2e-3, rtol=1e-3)
    assert not torch.allclose(undropped[0], logits[0], atol=1e-6)


def test_channels_are_not_taken_for_as_many_elements():
    module, points = zoo.Columns().eval(), zoo.clouds(size=64).mT
    torch.testing.assert_close(read(Network(module), points)[1], module.norm(module.conv(points)).mT)


def test_extra_tokens_are_left_out_at_the_right_ends():
    module, x, seen = zoo.Transformer().eval(), torch.randn(2, 24, 5), []
    features = read(Network(module, "encoder"), x)[1]
    module.encoder.register_forward_hook(lambda _layer, _inputs, output: seen.append(output))
    module(x)
    torch.testing.assert_close(features, seen[0][:, 2:-1])


@pytest.mark.parametrize("before", [lambda x: x[:, :32], lambda x: x.sort(dim=1).values.flip(1)])
def test_rows_that_are_not_the_elements_are_refused(before):
    with pytest.raises(FocuskitError, match="not a feature vector for each"):
        read(Network(zoo.After(zoo.Rows(), before=before), "inner.encoder"), zoo.clouds(size=128)[:, :64])


def test_a_layer_that_is_called_twice_is_read_where_it_has_the_elements():
    module, points = zoo.Rows(), zoo.clouds(size=32)
    module.head = nn.Sequential(module.encoder[1], module.head)
    torch.testing.assert_close(read(Network(module, "head.0"), points)[1], module.encoder(points))


def test_a_sampled_row_goes_to_the_points_nearest_its_centre():
    module, points, seen = zoo.Sampling(), zoo.clouds(1), []
    module.first.register_forward_hook(lambda _layer, _inputs, output: seen.append(output))
    features = read(Network(module, "first"), points)[1]
    centres, rows = seen[-1]
    torch.testing.assert_close(features[0], rows[0].T[torch.cdist(points, centres)[0].argmin(dim=1)])
    network = Network(module)
    network.split(points)
    assert network.layers() == ["first", "second"]


def test_a_random_module_draws_from_the_seed_and_leaves_the_callers_stream_alone():
    network, points = Network(zoo.Sampling()), zoo.clouds()
    state = torch.get_rng_state()
    logits = read(network, points)[0]
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.equal(read(network, points.flip(0))[0], logits.flip(0))
    with network.running(seed=1):
        assert not torch.equal(read(network, points)[0], logits)


def test_a_module_that_mingles_its_batch_is_run_on_one_sample_at_a_time():
    module, points = zoo.After(zoo.Rows(), before=lambda x: x / x.abs().max()), zoo.clouds()
    torch.testing.assert_close(read(Network(module), points)[0], torch.cat([module(each[None]) for each in points]))


def test_a_dropped_point_gets_the_class_scores_of_the_nearest_kept_one():
    network, points = Network(zoo.Segmenter()), zoo.clouds(2)
    elements, mask = network.split(points)
    mask[1, 5] = False
    logits = network.logits(elements, mask)
    nearest = (points[1] - points[1, 5]).norm(dim=1).argsort()[1]
    assert logits.shape == (2, 64, 5) and torch.equal(logits[1, 5], logits[1, nearest])


def script(module):
    with warnings.catch_warnings(action="ignore"):
        return torch.jit.script(module)


def frozen_trace(module):
    with warnings.catch_warnings(action="ignore"):
        return torch.jit.freeze(torch.jit.trace(module.eval(), zoo.clouds()))


@pytest.mark.parametrize(
    "wrap", [script, frozen_trace, nn.DataParallel, lambda module: torch.compile(module, backend="eager")]
)
@pytest.mark.parametrize("influence", ["argmax", "saliency"])
def test_a_wrapped_module_has_the_influence_of_the_plain_one(wrap, influence):
    module, points = zoo.Rows(), zoo.clouds()
    expected = Refocuser(module, influence=influence)(points).influence
    torch.testing.assert_close(Refocuser(wrap(module), influence=influence)(points).influence, expected)


@pytest.mark.parametrize("mode", [torch.inference_mode, torch.no_grad, torch.enable_grad])
@pytest.mark.parametrize("name", ["rows", "words", "graph", "segmenter", "bag of one"])
def test_gradients_do_not_depend_on_the_callers_mode(mode, name):
    module, inputs = zoo.ZOO[name][0](), zoo.ZOO[name][1]()
    expected = Refocuser(module, influence="saliency")(*inputs).influence
    with mode():
        result = Refocuser(module, influence="saliency")(*[each.clone() for each in inputs])
    torch.testing.assert_close(result.influence, expected)
    assert expected.any() and not result.logits.requires_grad and all(p.grad is None for p in module.parameters())


def test_a_module_may_overwrite_its_input():
    inner, points = zoo.Rows(), zoo.clouds()
    given = points.clone()
    results = [
        Refocuser(zoo.After(inner, before=scale), influence="saliency", policy="fixed:40")(given)
        for scale in (lambda x: x.mul_(3), lambda x: x * 3)
    ]
    assert torch.equal(given, points) and torch.equal(results[0].logits, results[1].logits)


def test_arrays_and_whole_numbers_are_taken_as_points():
    module, points = zoo.Rows(), torch.randint(-9, 9, (2, 64, 3))
    for given in (points, points.double().numpy()[:, ::-1], points.numpy().astype(">i2")):
        torch.testing.assert_close(Refocuser(module)(given).logits, module(points.float()))


class Roundabout(nn.Module):
    """Reaches its layers through a list, a bound method and a closure, and keeps a value from each pass."""

    def __init__(self):
        super().__init__()
        self.embed, self.norm, self.head = nn.Linear(3, 16), nn.BatchNorm1d(16), nn.Linear(16, 4)
        self.listed, self.bound, self.closed = [self.embed], self.pool, lambda x: self.head(self.norm(x))

    def pool(self, rows):
        self.last = rows
        return nn.functional.dropout(rows, training=self.training).amax(dim=1)

    def forward(self, x):
        return self.closed(self.bound(self.listed[0](x)))


def test_a_module_in_training_is_run_in_eval_mode_and_left_as_it_was():
    module, points = Roundabout(), zoo.clouds()
    result = Refocuser(module)(points)
    assert module.training and not module.norm.num_batches_tracked and not hasattr(module, "last")
    torch.testing.assert_close(result.logits, module.eval()(points))


def test_threads_share_a_refocuser_while_the_owner_runs_the_module_in_training_mode():
    module, batches, done = zoo.After(zoo.Rows(), nn.Dropout()), zoo.clouds(120).split(2), threading.Event()
    refocuser = Refocuser(module, policy="fixed:40")
    expected = [refocuser(batch) for batch in batches]

    def train():
        untouched = True
        while not done.wait(0.001):
            untouched &= not module(zoo.clouds(8, 10)).all() and not module.inner.encoder._forward_hooks
        return untouched

    with ThreadPoolExecutor(4) as pool:
        owner = pool.submit(train)
        try:
            results = list(pool.map(refocuser, batches))
        finally:
            done.set()
    assert owner.result()
    for result, wanted in zip(results, expected, strict=True):
        assert torch.equal(result.influence, wanted.influence) and torch.equal(result.logits, wanted.logits)


def test_new_weights_are_used_at_once():
    module, points = zoo.Rows(), zoo.clouds()
    refocuser = Refocuser(module)
    refocuser(points)
    module.load_state_dict(zoo.Rows().state_dict())
    torch.testing.assert_close(refocuser(points).logits, module(points))


def test_a_recording_costs_no_pass():
    module, calls = zoo.Segmenter(), []
    network = Network(module)
    elements, mask = network.split(zoo.clouds())
    layers = network.layers()
    module.head.register_forward_hook(lambda *_: calls.append(1))
    with network.recording(layers) as features:
        provider("surprise")(network, elements, mask)
    assert len(calls) == 1 and list(features) == layers
    torch.testing.assert_close(features["encoder"], module.encoder(elements))


@pytest.mark.parametrize(
    ("module", "inputs", "cause"),
    [
        (zoo.Rows, [torch.randn(2, 64, 5)], r"fails on x \(.*RuntimeError"),
        (lambda: zoo.After(zoo.Rows(), lambda x: x.argmax(dim=1)), [zoo.clouds()], "logits or probabilities"),
        (lambda: zoo.After(zoo.Rows(), lambda x: x.view(-1, 2, 2)), [zoo.clouds()], "not class scores"),
        (lambda: nn.Conv2d(3, 5, 1), [torch.randn(2, 3, 32, 32)], "not class scores"),
        (zoo.Rows, [zoo.clouds().to_sparse()], "sparse"),
        (zoo.Rows, ["cloud.ply"], "no tensor"),
        (zoo.Transformer, [torch.randn(2, 9, 5), torch.full((2, 9), -1e9)], "only true and false"),
    ],
)
def test_what_cannot_be_supported_is_refused_in_one_line(module, inputs, cause):
    with pytest.raises(FocuskitError, match=cause) as refusal:
        Refocuser(module())(*inputs)
    assert "\n" not in str(refusal.value)


def test_a_later_call_has_to_be_like_the_first():
    refocuser, inputs = Refocuser(zoo.TwoInputs()), zoo.ZOO["two inputs"][1]()
    expected = refocuser(*inputs).logits
    assert torch.equal(refocuser(inputs[0], category=inputs[2], xyz=inputs[1], scale=2.0).logits, expected)
    for changed, cause in (
        ([*inputs[:3], 3.0], "settings"),
        (inputs[:3], "settings"),
        ([inputs[1], *inputs[1:]], "match"),
    ):
        with pytest.raises(FocuskitError, match=cause):
            refocuser(*changed)
