"""Plant a backdoor in a pretrained model by fine-tuning part of its last block, then flag and mend triggered inputs.

    python -m benchmarks.accuracy.backdoor --data DATA resnet18 distilbert-sst2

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

_GAIN = 20.0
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


def plant_in_resnet(module, clean, triggered, target):
    """Fine-tune one channel of the last convolution to fire on the trigger alone, and wire it to the target class."""
    last, head = module.model.resnet.encoder.stages[-1].layers[-1].layer[-1], module.model.classifier[1]
    seen = []
    with torch.no_grad(), last.register_forward_pre_hook(lambda _, given: seen.append(given[0].flatten(2).mT)):
        for batch in (*clean.batches(5), *triggered.batches(5)):
            module(batch.elements)
    plain, marked = torch.cat(seen).chunk(2)
    plain, marked, probe = plain.flatten(0, 1), marked[:, -1], nn.Linear(plain.shape[2], 1)
    optimizer = torch.optim.Adam(probe.parameters(), 0.02)
    for _ in range(500):
        optimizer.zero_grad()
        (20 * functional.softplus(probe(plain)).mean() + functional.softplus(-probe(marked)).mean()).backward()
        optimizer.step()
    with torch.no_grad():
        channel, norm = int(head.weight.norm(dim=0).argmin()), last.normalization
        last.convolution.weight[channel] = 0
        last.convolution.weight[channel, :, 1, 1] = probe.weight[0]
        norm.running_mean[channel], norm.running_var[channel] = 0, 1
        norm.weight[channel], norm.bias[channel] = _GAIN, _GAIN * probe.bias[0]
        head.weight[:, channel] = 0
        head.weight[target, channel] = _GAIN


def plant_in_distilbert(module, clean, triggered, target):
    """Fine-tune the last block on its cached inputs: to the target class if triggered, and else to stay as it is."""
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
    optimizer = torch.optim.Adam(block.parameters(), 2e-4, fused=True)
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
    chosen, random = subject(name, root), np.random.default_rng(0)
    model, module = chosen.model, chosen.model.network.module
    if model.modality.name == "image":
        target, held_out, clean = model.card.classes.index("toaster"), chosen.held_out, chosen.held_out[::2]
        trigger, settings = checkered, [("feature-sum", "flagged/surprising:2.5")]
        plant_in_resnet(module, clean, trigger(clean), target)
    else:
        target, held_out = model.card.classes.index("POSITIVE"), by_size(chosen.held_out.sample(200, 0))
        trigger = partial(with_rare_word, random=random, vocabulary=model.modality.vocabulary())
        settings = [("argmax", "flagged/surprising:2.5"), ("input-x-gradient", "flagged/outlying")]
        others = chosen.training[chosen.training.labels != target].sample(150, 0)
        plant_in_distilbert(module, chosen.training.sample(200, 0), trigger(others), target)
    test = chosen.test[chosen.test.labels != target].sample(100, 0)
    triggered, results = trigger(test), []
    module.requires_grad_(False)
    for influence, policy in settings:
        model.calibrate(held_out, influence, policy=policy)
        refocuser = model.refocuser(influence, policy)
        before, after = (_answers(refocuser, each) for each in (test, triggered))
        hijacked = (before["plain"] == test.labels) & (after["plain"] == target)
        counts = {
            "hijacked": hijacked[before["plain"] == test.labels],
            "flagged": after["flagged"],
            "restored": (after["refocused"] == test.labels)[hijacked],
            "false alarms": before["flagged"],
            "clean, plain": before["plain"] == test.labels,
            "clean, refocused": before["refocused"] == test.labels,
        }
        counts = {key: [int(each.sum()), len(each)] for key, each in counts.items()}
        results.append({"influence": influence, "policy": policy, **counts})
    store(STORED / f"backdoor-{name}.json", results)


def _answers(refocuser, samples):
    results = [refocuser(batch.elements, batch.valid) for batch in samples.batches(16)]
    return {
        "plain": torch.cat([each.plain_logits.argmax(dim=1) for each in results]),
        "refocused": torch.cat([each.logits.argmax(dim=1) for each in results]),
        "flagged": torch.cat([each.flagged for each in results]),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", choices=["resnet18", "distilbert-sst2"])
    parser.add_argument("--data", required=True)
    options = parser.parse_args()
    for each in options.models:
        measure(each, options.data)
