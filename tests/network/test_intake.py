import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

from focuskit import FocuskitError, Network, Samples
from tests.network import zoo

torch.manual_seed(0)
POINTS, LABELS = zoo.clouds(6, 20), torch.tensor([0, 1, 2, 3, 0, 1])
BAGS, FOUND = [torch.randn(size, 20) for size in (1, 7, 3, 12)], [0, 1, 1, 0]


@pytest.mark.parametrize("columns", [False, True])
@pytest.mark.parametrize(
    ("contain", "labelled"),
    [
        (lambda x, y: x, False),
        (lambda x, y: x.double().numpy(), False),
        (lambda x, y: list(x), False),
        (lambda x, y: x.split(2), False),
        (lambda x, y: (each for each in x.split(4)), False),
        (lambda x, y: (x, y), True),
        (lambda x, y: (x.numpy(), y.tolist()), True),
        (lambda x, y: (list(x), y), True),
        (lambda x, y: (x, torch.eye(4)[y]), True),
        (lambda x, y: list(zip(x, y.tolist(), strict=True)), True),
        (lambda x, y: TensorDataset(x, y[:, None]), True),
        (lambda x, y: DataLoader(TensorDataset(x, y), batch_size=5), True),
        (lambda x, y: DataLoader([{"cloud": a, "label": b, "id": "a"} for a, b in zip(x, y, strict=True)], 4), True),
        (lambda x, y: Samples(x, y), True),
    ],
)
def test_every_container_gives_the_same_samples(contain, labelled, columns):
    network = Network(zoo.Columns() if columns else zoo.Rows())
    samples = network.samples(contain(POINTS.mT if columns else POINTS, LABELS))
    assert torch.equal(samples.elements, POINTS) and samples.valid.all()
    assert torch.equal(samples.labels, LABELS if labelled else torch.full((6,), -1))
    batches = list(network.batches(contain(POINTS.mT if columns else POINTS, LABELS)))
    assert torch.equal(torch.cat([batch[0] for batch in batches]), POINTS) and (batches[0][2] is not None) == labelled


@pytest.mark.parametrize("module", [zoo.Bag, zoo.BagOfOne, lambda: zoo.Rows(20, 1)])
@pytest.mark.parametrize(
    "data",
    [(BAGS, FOUND), list(zip(BAGS, FOUND, strict=True)), DataLoader(list(zip(BAGS, FOUND, strict=True)))],
)
def test_bags_of_any_size(module, data):
    network = Network(module())
    samples = network.samples(data)
    assert torch.equal(samples.elements[samples.valid], torch.cat(BAGS)) and samples.labels.tolist() == FOUND
    assert network.logits(samples.elements, samples.valid).shape == (4, 2)
    assert network.layer_name == "encoder" and network.min_elements == 1


def test_a_mask_beside_the_data_is_the_cores():
    mask = torch.arange(20) < torch.tensor([20, 5, 9, 20, 1, 3])[:, None]
    samples = Network(zoo.Rows()).samples(DataLoader(TensorDataset(POINTS, mask, LABELS), batch_size=4))
    assert torch.equal(samples.valid, mask) and torch.equal(samples.labels, LABELS)


def test_labels_show_that_logits_are_of_several_labels():
    network, marks = Network(zoo.Rows()), torch.eye(4)[LABELS]
    marks[5, 3] = 1
    samples = network.samples(DataLoader(TensorDataset(POINTS, marks), batch_size=2))
    assert network.output.multi_label and torch.equal(samples.labels, marks.bool())


def test_labels_of_elements_are_padded_with_them():
    clouds, parts = [POINTS[0], POINTS[1, :12]], [torch.arange(20) % 5, torch.ones(12)]
    labels = Network(zoo.Segmenter()).samples((clouds, parts)).labels
    assert labels.tolist() == [parts[0].tolist(), [1] * 12 + [-1] * 8]


def test_series_of_two_lengths_keep_their_own_answers():
    module, series = zoo.Series().eval(), [torch.randn(3, 150), torch.randn(3, 97)]
    network = Network(module)
    samples = network.samples(series)
    expected = torch.cat([module(each[None]) for each in series])
    torch.testing.assert_close(network.logits(samples.elements, samples.valid), expected)


def test_a_limit_draws_from_all_of_the_data():
    data = [(zoo.clouds(10, 8), torch.full((10,), label)) for label in range(4)]
    labels = Network(zoo.Rows()).samples(data, limit=12).labels
    assert len(labels) == 12 and len(labels.unique()) == 4


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ((POINTS, LABELS + 1), "has 4 classes"),
        ((POINTS, LABELS / 2), "whole numbers"),
        ((POINTS, LABELS[:4]), "labels have shape"),
        ([], "no samples"),
        ("folder", "expected tensors"),
        ([np.array(["a"])], "expected tensors"),
    ],
)
def test_faulty_data_is_named(data, cause):
    with pytest.raises(FocuskitError, match=cause):
        Network(zoo.Rows()).samples(data)


@pytest.mark.parametrize(("module", "shape"), [(zoo.Bag, (1, 20)), (zoo.BagOfOne, (1, 1, 20)), (zoo.Rows, (2, 64, 3))])
def test_a_warm_up_on_zeros_misleads_nothing(module, shape):
    network = Network(module())
    network.split(torch.zeros(shape))
    assert network.split(torch.randn(*shape[:-2], 9, shape[-1]))[1].shape[1] == 9
    assert network.layer_name == "encoder" and network.kind != "sequence"


class NeedsMask(zoo.Rows):
    def forward(self, x, mask):
        return self.head(self.encoder(x).masked_fill(~mask[..., None], -1e9).amax(dim=1))


class NeedsBatch(zoo.Rows):
    def forward(self, pos, batch):
        return self.head(torch.zeros(int(batch.max()) + 1, 32).index_add(0, batch, self.encoder(pos)))


@pytest.mark.parametrize("module", [NeedsMask, NeedsBatch])
@pytest.mark.parametrize("data", [(POINTS, LABELS), list(POINTS.split(3))])
def test_labels_and_batches_are_not_taken_for_an_argument_that_the_core_supplies(module, data):
    assert torch.equal(Network(module()).samples(data).elements, POINTS)
