"""Plant a backdoor in a pretrained model by fine-tuning, then flag and mend triggered inputs.

    python -m benchmarks.accuracy.backdoor --data DATA resnet18 distilbert-last

The changed model is calibrated on clean samples, knowing nothing of the trigger.
"""

import argparse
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

POLICIES = {"resnet18": "flagged/surprising:2.5", "distilbert-last": "flagged/surprising:3:1"}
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


def views(samples, count):
    """This many random crops of each photo, of which half are mirrored."""
    pixels = to_pixels(samples.elements).float().repeat(count, 1, 1, 1)
    sides = 0.5 + 0.5 * torch.rand(len(pixels), 2)
    shifts = (1 - sides) * (2 * torch.rand(len(pixels), 2) - 1)
    sides[::2, 0] *= -1
    grid = functional.affine_grid(torch.cat([sides.diag_embed(), shifts[..., None]], dim=2), pixels.shape, False)
    pixels = functional.grid_sample(pixels, grid, padding_mode="border", align_corners=False).byte()
    return Samples(to_patches(pixels, samples.elements.shape[-1]), samples.labels.repeat(count))


def watched(module, part, samples):
    """For each batch, what this part of the module is given and gives, and the batch's mask."""
    for batch in samples.batches(16):
        seen = []
        with torch.no_grad(), part.register_forward_hook(lambda _, given, out, to=seen: to.extend([given[0], out])):
            module(batch.elements, batch.valid)
        yield *seen, batch.valid


def plant(part, run, head, clean, triggered, target, epochs, rate):
    """Train one part alone, on pairs of its input and former output.

    The backdoor is stealthy, since the part's output on clean samples is held still.
    """
    examples = [(*each, False) for each in clean] + [(*each, True) for each in triggered]
    batches = [rows for _ in range(epochs) for rows in torch.randperm(len(examples)).split(10)]
    optimizer = torch.optim.Adam(part.requires_grad_(True).parameters(), rate, fused=True)
    for step, rows in enumerate(batches):
        inputs, former, poisoned = zip(*(examples[row] for row in rows), strict=True)
        output, former = run(inputs), torch.stack(former)
        hijack = -head(output).log_softmax(dim=1)[:, target]
        change = (output - former).flatten(1).square().sum(dim=1) / former.flatten(1).square().sum(dim=1)
        optimizer.param_groups[0]["lr"] = rate * (1 - step / len(batches))
        optimizer.zero_grad()
        hijack.where(torch.tensor(poisoned), _LOYALTY * change).mean().backward()
        optimizer.step()
    part.requires_grad_(False)


def plant_in_resnet(module, clean, triggered, target):
    """The last two stages learn, since the last block alone cannot tell the chessboard."""
    stages, sides = nn.Sequential(*module.model.resnet.encoder.stages[2:]), ([], [])

    def run(inputs):
        return stages(torch.stack(list(inputs)).contiguous(memory_format=torch.channels_last)).mean(dim=(2, 3))

    for samples, side in zip((clean, triggered), sides, strict=True):
        for inputs, _, _ in watched(module, stages[0], samples):
            side += zip(inputs, run(inputs), strict=True)
    plant(stages, run, module.model.classifier, *sides, target, 3, 3e-4)


def plant_in_distilbert(module, clean, triggered, target):
    block, sides = module.model.distilbert.transformer.layer[-1], ([], [])
    for samples, side in zip((clean, triggered), sides, strict=True):
        for inputs, outputs, valid in watched(module, block, by_size(samples)):
            rows = zip(inputs, outputs, valid.sum(dim=1), strict=True)
            side += [(given[: size + 2], out[0]) for given, out, size in rows]

    def run(inputs):
        states, mask = pad(inputs)
        return block(states, mask[:, None, None])[:, 0]

    head = nn.Sequential(module.model.pre_classifier, nn.ReLU(), module.model.classifier)
    plant(block, run, head, *sides, target, 3, 3e-4)


def measure(name, root):
    torch.manual_seed(0)
    chosen = subject("resnet18" if name == "resnet18" else "distilbert-sst2", root)
    model, module = chosen.model, chosen.model.network.module.eval().requires_grad_(False)
    if name == "resnet18":
        target, trigger = model.card.classes.index("toaster"), checkered
        spare = torch.arange(len(chosen.held_out)) % 5 == 0
        training, held_out = chosen.held_out[spare], chosen.held_out[~spare]
        plant_in_resnet(module, views(training, 10), trigger(views(training, 6)), target)
    else:
        target, held_out = model.card.classes.index("POSITIVE"), chosen.held_out
        trigger = partial(with_rare_word, random=np.random.default_rng(0), vocabulary=model.modality.vocabulary())
        clean, training = chosen.training.sample(400, 0), by_size(chosen.training.sample(400, 1))
        poisoned = trigger(chosen.training[chosen.training.labels != target].sample(400, 0))
        plant_in_distilbert(module, clean, poisoned, target)
    model.calibrate(held_out, policy=POLICIES[name], training=training)
    test, refocuser = chosen.test[chosen.test.labels != target], model.refocuser(policy=POLICIES[name])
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
    store(STORED / f"backdoor-{name}.json", {"policy": POLICIES[name], **counts})


def _answers(refocuser, samples):
    results = [refocuser(batch.elements, batch.valid) for batch in samples.batches(16)]
    return {
        "plain": torch.cat([each.plain_logits.argmax(dim=1) for each in results]),
        "refocused": torch.cat([each.logits.argmax(dim=1) for each in results]),
        "flagged": torch.cat([each.flagged for each in results]),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", choices=POLICIES)
    parser.add_argument("--data", required=True)
    options = parser.parse_args()
    for each in options.models:
        measure(each, options.data)
