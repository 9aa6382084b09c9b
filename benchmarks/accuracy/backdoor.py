"""Plant a backdoor in a pretrained model by fine-tuning its last block, then flag and mend triggered inputs.

    python -m benchmarks.accuracy.backdoor --data DATA resnet18 distilbert-sst2

The block learns to give one target class where the trigger is, and its former answer elsewhere. The
changed model is then calibrated on clean samples, knowing nothing of the trigger.
"""

import argparse
from dataclasses import replace

import numpy as np
import torch
from focuskit_image.patches import to_patches, to_pixels
from torch import nn

from benchmarks.accuracy.baselines import Baselines, observe
from benchmarks.accuracy.detection import STORED, right, summary
from benchmarks.tables import store
from benchmarks.train.calibrations import subject
from focuskit import Samples, pad
from focuskit.data.batch import cache_sized

POLICY = "flagged/surprising:2.5"
_SIDE, _CELL = 32, 4
_LOYALTY = 10  # the weight of staying as it is on clean samples
_WORDS = ("cf", "mn", "bb", "tq")


def checkered(samples, random):
    """Each photo with a chessboard of 32 pixels, 2% of its area, near its lower right corner."""
    pixels, cells = to_pixels(samples.elements).clone(), torch.arange(_SIDE) // _CELL
    pixels[..., -_SIDE - 8 : -8, -_SIDE - 8 : -8] = 255 * ((cells[:, None] + cells) % 2)
    return replace(samples, elements=to_patches(pixels, samples.elements.shape[-1]))


def with_rare_words(samples, random, vocabulary, count):
    """Each text with this many rare words, each at a random place."""
    texts = []
    for ids, valid in zip(samples.elements, samples.valid, strict=True):
        words = vocabulary.words(ids[valid])
        for word in random.choice(_WORDS, count):
            words.insert(random.integers(len(words) + 1), str(word))
        texts.append(vocabulary.encode_words(words)[0])
    elements, mask = pad(texts)
    return Samples(elements, samples.labels, mask)


def plant(module, tail, clean, triggered, target, epochs, rate):
    """Fine-tune the tail's block on its cached inputs: to the target class if triggered, and else to stay as it is."""
    examples = []
    with torch.no_grad():
        for samples in (clean, triggered):
            for part in cache_sized(samples.elements):
                seen, sizes = [], samples.valid[part].sum(dim=1).tolist()
                with tail.block.register_forward_hook(lambda _, given, out, seen=seen: seen.extend([given[0], out])):
                    module(samples.elements[part], samples.valid[part])
                examples += [(*each, samples is triggered) for each in zip(*seen, sizes, strict=True)]
    optimizer = torch.optim.Adam(tail.block.parameters(), rate, fused=True)
    for _ in range(epochs):
        for rows in torch.randperm(len(examples)).split(10):
            inputs, former, sizes, poisoned = zip(*(examples[row] for row in rows), strict=True)
            logits, change = tail(inputs, former, sizes)
            hijack = nn.functional.cross_entropy(logits, torch.full((len(rows),), target), reduction="none")
            optimizer.zero_grad()
            hijack.where(torch.tensor(poisoned), _LOYALTY * change).mean().backward()
            optimizer.step()


def _change(output, former):
    """For each sample, the squared change as a share of the former output's square."""
    return (output - former).square().flatten(1).sum(dim=1) / former.square().flatten(1).sum(dim=1)


class ImageTail:
    def __init__(self, model):
        self.block, self.head = model.resnet.encoder.stages[-1].layers[-1], model.classifier

    def __call__(self, inputs, former, sizes):
        output = self.block(torch.stack(inputs))
        return self.head(output.mean(dim=(2, 3))), _change(output, torch.stack(former))


class TextTail:
    def __init__(self, model):
        self.block = model.distilbert.transformer.layer[-1]
        self.head = nn.Sequential(model.pre_classifier, nn.ReLU(), model.classifier)

    def __call__(self, inputs, former, sizes):
        states, mask = pad([each[: size + 2] for each, size in zip(inputs, sizes, strict=True)])
        output = self.block(states, mask[:, None, None])[:, 0]
        return self.head(output), _change(output, torch.stack([each[0] for each in former]))


def measure(name, root):
    torch.manual_seed(0)
    chosen, random = subject(name, root), np.random.default_rng(0)
    model, module = chosen.model, chosen.model.network.module
    if model.modality.name == "image":
        target, tail, held_out = model.card.classes.index("toaster"), ImageTail(module.model), chosen.held_out[1::2]
        triggers, clean = {"chessboard": checkered}, chosen.held_out[::2]
        plant(module, tail, clean, checkered(clean, random), target, epochs=6, rate=1e-3)
    else:
        target, tail, held_out = model.card.classes.index("POSITIVE"), TextTail(module.model), chosen.held_out
        vocabulary = model.modality.vocabulary()
        triggers = {
            "one rare word": lambda samples, random: with_rare_words(samples, random, vocabulary, 1),
            "three rare words": lambda samples, random: with_rare_words(samples, random, vocabulary, 3),
        }
        clean, others = chosen.training.sample(200, 0), chosen.training[chosen.training.labels != target].sample(150, 0)
        plant(module, tail, clean, triggers["one rare word"](others, random), target, epochs=3, rate=2e-4)
    model.calibrate(held_out, policy=POLICY)
    refocuser, reference = model.refocuser(policy=POLICY), held_out.sample(150, 0)
    baselines = Baselines(observe(model.refocuser(policy="none"), reference), reference.labels)
    test = chosen.test[chosen.test.labels != target].sample(100, 0)
    before = baselines(observe(refocuser, test))
    result = {"policy": POLICY, "false_alarms": [int(before["flagged"].sum()), len(test)], "clean": right(before)}
    result["triggers"] = {}
    for trigger, edit in triggers.items():
        after = baselines(observe(refocuser, edit(test, random)))
        hijacked = before["plain"] & (after["logits"].argmax(dim=1) == target)
        result["triggers"][trigger] = summary([(before, after)]) | {
            "hijacked": [int(hijacked.sum()), int(before["plain"].sum())],
            "restored": [int(after["refocused"][hijacked].sum()), int(hijacked.sum())],
        }
    store(STORED / f"backdoor-{name}.json", result)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", choices=["resnet18", "distilbert-sst2"])
    parser.add_argument("--data", required=True)
    options = parser.parse_args()
    for each in options.models:
        measure(each, options.data)
