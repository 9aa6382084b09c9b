"""Models of PyTorch Geometric, transformers, timm and torchvision, where those are installed."""

import importlib.util
import subprocess
import sys

import pytest
import torch

from benchmarks.gallery.vision import import_timm
from focuskit import Network, Refocuser
from tests.network import zoo


def needs(package):
    return pytest.mark.skipif(importlib.util.find_spec(package) is None, reason=f"{package} is not installed")


def test_the_adapter_imports_no_optional_library():
    code = (
        "import sys, focuskit.network; sys.exit(bool({'torch_geometric', 'timm', 'torch._dynamo'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@needs("torch_geometric")
@pytest.mark.parametrize("per_node", [False, True])
def test_graph_objects_with_edge_attributes(per_node):
    from torch_geometric import nn
    from torch_geometric.data import Batch, Data
    from torch_geometric.loader import DataLoader

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.head = nn.GATConv(4, 16, edge_dim=2), torch.nn.Linear(16, 3)

        def forward(self, batch):
            data = batch
            x = self.conv(data.x, data.edge_index, data.edge_attr).relu()
            return self.head(x if per_node else nn.global_mean_pool(x, data.batch, data.num_graphs))

    torch.manual_seed(0)
    graphs = [
        Data(
            torch.randn(size, 4), torch.randint(size, (2, 20)), torch.randn(20, 2), torch.ones(size if per_node else 1)
        )
        for size in (9, 14, 5)
    ]
    module, batch = Net().eval(), Batch.from_data_list(graphs)
    refocuser = Refocuser(module, policy="fixed:4")
    samples = refocuser.network.samples(DataLoader(graphs, batch_size=2))
    assert (samples.labels == 1).sum() == (28 if per_node else 3)
    result = refocuser(batch)
    torch.testing.assert_close(result.plain_logits, module(batch))
    kept = result.kept[0, :9]
    expected = module(Batch.from_data_list([graphs[0].subgraph(kept)]))
    torch.testing.assert_close(result.logits[:9][kept] if per_node else result.logits[:1], expected)


@needs("torch_geometric")
def test_plain_clouds_reach_a_model_that_takes_graph_objects():
    from torch_geometric.data import Batch, Data

    from benchmarks.gallery.graphs import CloudNet

    module, clouds = CloudNet(4).eval(), zoo.clouds()
    refocuser = Refocuser(module)
    torch.testing.assert_close(refocuser(clouds).logits, module(Batch.from_data_list([Data(pos=c) for c in clouds])))
    assert refocuser.network.kind == "points" and refocuser.network.min_elements == 6


@needs("transformers")
def test_a_text_classifier_takes_its_tokenizers_output():
    from transformers import BertConfig, BertForSequenceClassification

    shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    module = BertForSequenceClassification(BertConfig(vocab_size=50, **shape)).eval()
    batch = {
        "input_ids": zoo.ids(),
        "token_type_ids": torch.ones(3, 24).long(),
        "attention_mask": (~zoo.padding()).long(),
    }
    for influence in ("argmax", "input-x-gradient"):
        result = Refocuser(module, influence=influence)(**batch)
        torch.testing.assert_close(result.logits, module(**batch).logits)
        assert result.influence.any() and not result.influence[zoo.padding()].any()


@needs("timm")
@pytest.mark.parametrize(
    ("name", "side", "patches"),
    [("test_resnet", 64, 256), ("test_vit", 160, 100), ("test_convnext", 96, 144), ("squeezenet1_1", 96, 144)],
)
def test_timm_and_torchvision(name, side, patches):
    timm = import_timm()
    build = timm.create_model if name.startswith("test_") else sys.modules["torchvision"].models.get_model
    module, photos = build(name).eval(), torch.randn(2, 3, side, side)
    network = Network(module)
    result = Refocuser(network)(photos)
    torch.testing.assert_close(result.logits, module(photos))
    assert (network.kind, result.influence.shape) == ("image", (2, patches)) and len(network.layers()) > 2
