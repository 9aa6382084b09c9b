"""An attacked cloud beside its original, as a report draws them."""

import torch
from scipy.spatial import KDTree
from torch import Tensor

from focuskit.data.batch import full_mask
from focuskit.modality import Model
from focuskit.support.seeding import seeded
from focuskit.view import Cloud, View
from focuskit_pointcloud.attacks.victim import Defense


def attack_view(model: Model, victim: Defense, clean: Tensor, attacked: Tensor, seed: int) -> View:
    """Describe the cloud `attacked` `(M, 3)` and the cloud `clean` `(N, 3)` that it was made from, in one frame."""
    up, before, after = model.card.convention.get("up", "y"), clean.cpu().numpy(), attacked.cpu().numpy()
    refocuser = model.refocuser()
    clean, attacked = clean[None].to(model.network.device), attacked[None].to(model.network.device)
    with seeded(clean.device, seed), torch.no_grad():
        influence = [refocuser.read(each, full_mask(each, None)).influence[0].cpu() for each in (clean, attacked)]
        kept = victim.kept(attacked, full_mask(attacked, None))[0].cpu()
    # The points that the attack dropped are those farthest from the attacked cloud.
    left = KDTree(after).query(before)[0].argsort(kind="stable").argsort() < len(after)
    original = View.of(Cloud.of(before, up), influence[0], left)
    view = View.of(Cloud.of(after, up, like=before), influence[1], kept)
    return view.attacked(original, KDTree(before).query(after)[0])
