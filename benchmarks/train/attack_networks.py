"""Train the autoencoder and the PU-Net that ship with the attacks and defenses.

    python -m benchmarks.train.attack_networks autoencoder autoencoder.safetensors --steps 3000
    python -m benchmarks.train.attack_networks punet punet.safetensors --steps 1500

Prints the Chamfer distance on clouds held out of the training split.
"""

from pathlib import Path

import torch
import typer

from focuskit.loading import find_data, pick_device
from focuskit.modality.recipe import Recipe
from focuskit.training.loop import hold_out
from focuskit_pointcloud.attacks.autoencoder import Autoencoder
from focuskit_pointcloud.attacks.learning import save_weights
from focuskit_pointcloud.defenses.punet import PUNet
from focuskit_pointcloud.ops.dense import chamfer


def main(name: str, out: Path, steps: int = 1500, data: str = "modelnet40", device: str = "auto") -> None:
    torch.manual_seed(0)
    training, validation = hold_out(find_data(data)[0].split("train").to(pick_device(device)), Recipe())
    network = {"autoencoder": Autoencoder, "punet": PUNet}[name]().to(training.elements.device)
    network.fit(training, steps)
    save_weights(out, network, half=True)
    truth = validation.elements[:200] / (2 if name == "punet" else 1)
    given = truth[:, : truth.shape[1] // 4] if name == "punet" else truth
    with torch.no_grad():
        before, after = chamfer(given, truth).mean(), chamfer(network(given), truth).mean()
    print(f"{name}: Chamfer distance on {len(truth)} held-out clouds: input {before:.5f}, output {after:.5f}")


if __name__ == "__main__":
    typer.run(main)
