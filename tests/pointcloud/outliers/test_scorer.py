import numpy as np
import pytest
import torch

from benchmarks.train.outliers_network import Network
from focuskit.kernels import use_backend
from focuskit_pointcloud.outliers.scorer import Scorer


@pytest.mark.parametrize(("shape", "count"), [((47, 48, 32, 4), 101), ((14, 16, 16, 2), 2)])
def test_the_kernels_agree_with_the_network_that_is_trained(shape, count):
    network, features, links = Network(*shape), torch.randn(count, shape[0]), torch.randint(count, (count, 8)).int()
    with torch.no_grad(), use_backend("plain"):
        expected = network(features, links)
    scorer = Scorer({name: values.numpy() for name, values in network.state_dict().items()})
    np.testing.assert_allclose(scorer(features.numpy(), links.numpy()), expected, atol=1e-5)
