import numpy as np
import torch

from focuskit.modality import Model
from focuskit.modality.checkpoint import ModelCard
from focuskit.network import Network
from focuskit_pointcloud.modality import PointClouds
from focuskit_pointcloud.models import Compact
from focuskit_pointcloud.outliers import FeatureSum


def test_feature_sum_is_the_papers_rule_and_scores_every_point_of_a_large_cloud(torus):
    card = ModelCard(modality="pointcloud", architecture="compact", classes=["a", "b"])
    model, points = Model("untrained", Network(Compact(2).eval()), card, PointClouds()), torus(300)
    points = (points - points.mean(axis=0)) / np.linalg.norm(points - points.mean(axis=0), axis=1).max()
    with torch.no_grad():
        sums = model.network.module.logits_and_features(torch.tensor(points).float()[None])[1][0].abs().sum(dim=1)
    np.testing.assert_allclose(FeatureSum(model)(points), sums / sums.mean() - 1, atol=1e-3)
    scores = FeatureSum(model)(torus(3300))
    assert abs(scores.mean()) < 1e-5 and len(np.unique(scores)) > 3200
