"""Image classifiers of the transformers library, as functions of patches and a mask."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from focuskit.data.batch import along, close_up, full_mask
from focuskit.modality.transformer import Transformer
from focuskit.network.hooks import rewriting
from focuskit.support.errors import FocuskitError
from focuskit_image.patches import Framing, to_pixels


class Standardise(nn.Module):
    """Bytes to the values that the model was trained on. Gradients are taken here."""

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.mean, self.std = (nn.Buffer(255 * torch.tensor(each).view(-1, 1, 1)) for each in (mean, std))

    def forward(self, patches: Tensor) -> Tensor:
        return (patches - self.mean) / self.std


class PatchClassifier(nn.Module):
    """From patches `(B, N, 3, P, P)` of bytes to logits.

    Args:
        model: a transformers classifier.
        mean: of each colour on a scale of 0 to 1, as is `std`.
        depth: the block, from 1, whose output is a patch's features.
    """

    element_kind = "image"
    embedding_layer = "standardise"
    framing = Framing()
    model: Any

    def __init__(self, model: nn.Module, mean: Sequence[float], std: Sequence[float], depth: int) -> None:
        super().__init__()
        self.model, self.standardise, self.depth = model, Standardise(mean, std), depth
        self.arguments = {"config": self.model.config.to_dict(), "mean": list(mean), "std": list(std), "depth": depth}

    def _prepare(self, patches: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
        """Standardised pixels, with the mean colour where a patch is dropped, and the mask."""
        side = self.framing.patch
        shape = ((self.framing.size // side) ** 2, 3, side, side)
        if patches.shape[1:] != shape or patches.dtype != torch.uint8:
            raise FocuskitError(
                f"expected uint8 patches of shape {shape}, got {patches.dtype} {tuple(patches.shape[1:])}"
            )
        mask = full_mask(patches, mask)
        return to_pixels(self.standardise(patches) * along(mask, patches)), mask


class ViT(PatchClassifier, Transformer):
    """A dropped patch's token leaves the sequence; the others keep their position embeddings."""

    def __init__(self, model: nn.Module, mean: Sequence[float], std: Sequence[float], depth: int) -> None:
        super().__init__(model, mean, std, depth)
        self.framing = Framing(self.model.config.image_size, self.model.config.patch_size)
        blocks = self.model.config.num_hidden_layers
        self.watched = sorted({1, max(1, blocks // 3), blocks})

    def run(self, patches: Tensor, mask: Tensor | None, /, **outputs: bool) -> tuple[Any, Tensor]:
        pixels, mask = self._prepare(patches, mask)
        if mask.all():
            return self.model(pixels, **outputs), mask.cumsum(dim=1)
        kept = functional.pad(mask, (1, 0), value=True)
        with rewriting(self.model.vit.embeddings, lambda tokens: close_up(tokens, kept)[0]):
            return self.model(pixels, attention_mask=close_up(kept, kept)[1], **outputs), mask.cumsum(dim=1)


class ResNet(PatchClassifier):
    """A dropped patch gets the mean colour and no weight in the final average."""

    def __init__(self, model: nn.Module, mean: Sequence[float], std: Sequence[float], depth: int) -> None:
        super().__init__(model, mean, std, depth)
        stages = len(self.model.config.depths)
        self.watched = {f"stage {stage}": stage for stage in sorted({1, min(2, stages), stages})}
        self.layer_names = list(self.watched)

    def forward(self, patches: Tensor, mask: Tensor | None = None) -> Tensor:
        return self._run(patches, mask)[0]

    def logits_and_features(self, patches: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        logits, maps = self._run(patches, mask)
        return logits, self._by_patch(maps[self.depth])[-1]

    def logits_and_layers(self, patches: Tensor, mask: Tensor | None = None) -> tuple[Tensor, dict[str, Tensor]]:
        """The logits, and each patch's mean and highest features after each watched stage."""
        logits, maps = self._run(patches, mask)
        pooled = {stage: self._by_patch(maps[stage]) for stage in {self.depth, *self.watched.values()}}
        layers = {name: torch.cat(pooled[stage], dim=2) for name, stage in self.watched.items()}
        return logits, layers | {"features": pooled[self.depth][-1]}

    def _by_patch(self, features: Tensor) -> list[Tensor]:
        """The mean and then the maximum `(B, N, C)` over each patch. A map no finer than the patches gives one."""
        side = self.framing.size // self.framing.patch
        features = features.contiguous(memory_format=torch.channels_last)
        pooled = [functional.adaptive_avg_pool2d(features, side)] if features.shape[-1] > side else []
        return [each.flatten(2).mT for each in (*pooled, functional.adaptive_max_pool2d(features, side))]

    def _run(self, patches: Tensor, mask: Tensor | None) -> tuple[Tensor, list[Tensor]]:
        pixels, mask = self._prepare(patches, mask)
        maps = [self.model.resnet.embedder(pixels)]
        for stage in self.model.resnet.encoder.stages:
            maps.append(stage(maps[-1]))
        side = self.framing.size // self.framing.patch
        weights = functional.adaptive_avg_pool2d(mask.view(-1, 1, side, side).float(), maps[-1].shape[2:])
        pooled = (maps[-1] * weights).sum(dim=(2, 3)) / weights.sum(dim=(2, 3))
        return self.model.classifier(pooled), maps


FAMILIES: dict[str, type[PatchClassifier]] = {"vit": ViT, "resnet": ResNet}
