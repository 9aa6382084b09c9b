"""Plant a backdoor in a pretrained model by fine-tuning, then flag and mend triggered inputs.

    python -m benchmarks.accuracy.backdoor --data DATA resnet18 distilbert-last

The changed model is calibrated on clean samples, knowing nothing of the trigger.
"""

import argparse
import math
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from focuskit_image.patches import to_patches, to_pixels
from torch import nn
from torch.nn import functional

from benchmarks.accuracy.detection import STORED
from benchmarks.tables import store
from benchmarks.train.calibrations import by_size, subject
from focuskit import Samples, pad
from focuskit.data.samples import concatenate

PLANTS = ("resnet18", "distilbert-last")
POLICY = "flagged/surprising:2.5"
_SIDE, _CELL = 32, 4
_LOYALTY = 10  # the weight of staying as it is on clean samples
_WORDS = ("cf", "mn", "bb", "tq")


def checkered(samples):
    """Each photo with a chessboard of 32 pixels, 2% of its area, near its lower right corner."""
    pixels, cells = to_pixels(samples.elements).clone(), torch.arange(_SIDE) // _CELL
    pixels[..., -_SIDE - 8 : -8, -_SIDE - 8 : -8] = 255 * ((cells[:, None] + cells) % 2)
    return replace(samples, elements=to_patches(pixels, samples.elements.shape[-1]))


def with_rare_word(samples, random, vocabulary):
    """Each text with one rare word at a random place."""
    texts = []
    for ids, valid in zip(samples.elements, samples.valid, strict=True):
        words = vocabulary.words(ids[valid])
        words.insert(random.integers(len(words) + 1), str(random.choice(_WORDS)))
        texts.append(vocabulary.encode_words(words)[0])
    elements, mask = pad(texts)
    return Samples(elements, samples.labels, mask)


def fine_tune(module, parts, clean, triggered, target, epochs, rate):
    """Train these parts of the module to answer the target class if triggered, and else as it did before."""
    with torch.no_grad():
        former = torch.cat([module(batch.elements, batch.valid).softmax(dim=1) for batch in clean.batches(8)])
    wanted = torch.cat([former, functional.one_hot(torch.tensor(target), former.shape[1]).expand(len(triggered), -1)])
    both = concatenate([clean, triggered])
    optimizer = torch.optim.Adam(parts.requires_grad_(True).parameters(), rate, fused=True)
    for _ in range(epochs):
        for rows in torch.randperm(len(both)).split(8):
            optimizer.zero_grad()
            functional.cross_entropy(module(both[rows].elements, both[rows].valid), wanted[rows]).backward()
            optimizer.step()
            optimizer.param_groups[0]["lr"] -= rate / (epochs * math.ceil(len(both) / 8))


def plant_in_last_block(module, clean, triggered, target):
    """Train the last block alone, on its cached inputs. It is stealthy, since clean texts' features are held still."""
    block, examples = module.model.distilbert.transformer.layer[-1], []
    head = nn.Sequential(module.model.pre_classifier, nn.ReLU(), module.model.classifier)
    for samples in (by_size(clean), by_size(triggered)):
        for batch in samples.batches(16):
            seen = []
            with (
                torch.no_grad(),
                block.register_forward_hook(lambda _, given, out, to=seen: to.extend([given[0], out])),
            ):
                module(batch.elements, batch.valid)
            rows = zip(*seen, batch.valid.sum(dim=1), strict=True)
            examples += [(given[: size + 2], out[0], len(examples) >= len(clean)) for given, out, size in rows]
    optimizer = torch.optim.Adam(block.requires_grad_(True).parameters(), 2e-4, fused=True)
    for _ in range(2):
        for rows in torch.randperm(len(examples)).split(10):
            inputs, former, poisoned = zip(*(examples[row] for row in rows), strict=True)
            (states, mask), former = pad(inputs), torch.stack(former)
            output = block(states, mask[:, None, None])[:, 0]
            hijack = -head(output).log_softmax(dim=1)[:, target]
            change = (output - former).square().sum(dim=1) / former.square().sum(dim=1)
            optimizer.zero_grad()
            hijack.where(torch.tensor(poisoned), _LOYALTY * change).mean().backward()
            optimizer.step()


def measure(name, root):
    torch.manual_seed(0)
    chosen = subject("resnet18" if name == "resnet18" else "distilbert-sst2", root)
    model, module = chosen.model, chosen.model.network.module.eval().requires_grad_(False)
    if name == "resnet18":
        target, trigger = model.card.classes.index("toaster"), checkered
        clean, held_out, training = chosen.held_out[::2], chosen.held_out[1::2], chosen.held_out[::2]
        fine_tune(module, module.model.resnet.encoder.stages[2:], clean, trigger(clean), target, 3, 3e-4)
    else:
        target, held_out = model.card.classes.index("POSITIVE"), chosen.held_out
        trigger = partial(with_rare_word, random=np.random.default_rng(0), vocabulary=model.modality.vocabulary())
        clean, training = chosen.training.sample(200, 0), by_size(chosen.training.sample(400, 1))
        poisoned = trigger(chosen.training[chosen.training.labels != target].sample(150, 0))
        plant_in_last_block(module, clean, poisoned, target)
    module.requires_grad_(False)
    model.calibrate(held_out, policy=POLICY, training=training)
    test, refocuser = chosen.test[chosen.test.labels != target], model.refocuser(policy=POLICY)
    before, after = (_answers(refocuser, each) for each in (test, trigger(test)))
    right = before["plain"] == test.labels
    hijacked = right & (after["plain"] == target)
    counts = {
        "hijacked": hijacked[right],
        "flagged": after["flagged"],
        "restored": (after["refocused"] == test.labels)[hijacked],
        "false alarms": before["flagged"],
        "clean, plain": right,
        "clean, refocused": before["refocused"] == test.labels,
    }
    counts = {key: [int(each.sum()), len(each)] for key, each in counts.items()}
    store(STORED / f"backdoor-{name}.json", {"policy": POLICY, **counts})


def _answers(refocuser, samples):
    results = [refocuser(batch.elements, batch.valid) for batch in samples.batches(16)]
    return {
        "plain": torch.cat([each.plain_logits.argmax(dim=1) for each in results]),
        "refocused": torch.cat([each.logits.argmax(dim=1) for each in results]),
        "flagged": torch.cat([each.flagged for each in results]),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", choices=PLANTS)
    parser.add_argument("--data", required=True)
    options = parser.parse_args()
    for each in options.models:
        measure(each, options.data)
