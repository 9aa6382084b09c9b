"""Fit the image plugin's `adversarial` patch against both named models, on the training photos.

python -m benchmarks.train.adversarial_patch PHOTOS plugins/image/focuskit_image/adversarial.png
"""

import sys

import torch
from focuskit_image.patches import to_patches, to_pixels
from PIL import Image
from torch.nn import functional

import focuskit

SIDE, COPIES, STEPS, BATCH, TARGET = 48, 3, 180, 2, "toaster"


def main(photos: str, out: str) -> None:
    torch.manual_seed(0)
    models = [focuskit.open_model(name, "cpu") for name in ("vit", "resnet18")]
    training = focuskit.open_data(photos, models[0].modality).split("train")
    target = torch.full((BATCH,), models[0].card.classes.index(TARGET))
    patch = torch.rand(3, SIDE, SIDE, requires_grad=True)
    optimizer = torch.optim.Adam([patch], 0.1, betas=(0.8, 0.99))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS, 0.02)
    for model in models:
        model.network.module.requires_grad_(False)
    for step in range(STEPS):
        batch = training[torch.randint(len(training), (BATCH,))]
        pixels = to_pixels(batch.elements).float()
        for at in list(range(BATCH)) * COPIES:
            top, left = (16 * torch.randint((224 - SIDE) // 16 + 1, (2,))).tolist()
            pixels[at, :, top : top + SIDE, left : left + SIDE] = 255 * patch
        losses = []
        for network in (model.network for model in models):
            with torch.autocast("cpu", torch.bfloat16):
                logits = network.logits_from(network.embed(to_patches(pixels, 16)), batch.elements, batch.valid)
            losses.append(functional.cross_entropy(logits.float(), target))
        optimizer.zero_grad()
        torch.stack(losses).sum().backward()
        optimizer.step()
        schedule.step()
        patch.data.clamp_(0, 1)
        print(step, *(f"{loss.item():.2f}" for loss in losses), flush=True)
    Image.fromarray((255 * patch.detach()).round().byte().permute(1, 2, 0).numpy()).save(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
