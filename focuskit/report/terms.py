"""What the words on a page mean."""

_TERMS = {
    "element": "One part of an input, such as a point, an image patch, a word or a frame of sound.",
    "influence": "How much the model's answer rests on one element.",
    "focus": "How unevenly influence is spread, from 0 if all elements count alike to 1 if one decides alone. "
    "An input is over-focused or under-focused if its focus is unusually high or low for clean inputs of its size. "
    "In focus means only that this one check found nothing, and not that the answer is right.",
    "flagged": "The input is unlike the clean data that the model was calibrated on, so its answer is not to be "
    "relied on. A small share of clean inputs is flagged by design.",
    "p-value": "The share of clean inputs whose focus is at least as unusual.",
    "plain": "The model's own answer to the input as it came.",
    "refocused": "The answer after the policy has edited the input, for example by dropping elements or turning it.",
    "CE": "Corruption error: the error rate under one corruption, divided by that of a baseline model. "
    "Below 1 is better than the baseline.",
    "mCE": "The mean of CE over all corruptions.",
    "RmCE": "Relative mCE, which counts only the errors that the corruptions add to those on clean data.",
    "success": "The model gives a wrong class, or the attacker's target. Inputs that were wrong already count too.",
    "L2 distance": "The square root of the summed squares of all moves. A cloud has a radius of about 1.",
    "Chamfer distance": "The mean squared distance from a point to the nearest one of the other cloud. "
    "The Hausdorff distance takes the largest in place of the mean.",
    "AUROC": "The chance that an attacked input looks more unusual than a clean one. 0.5 is a guess, and 1 is perfect.",
    "mIoU": "For each class, the elements that have it in both the answer and the truth, divided by those that have "
    "it in either; averaged over the classes. Accuracy is here the share of a sample's answers that are right.",
    "drift": "The stream holds more odd samples than the clean data that the model was calibrated on.",
    "evidence": "The natural logarithm of how much better drift explains the stream than chance does. "
    "It stays near or below 0 on clean data.",
    "outlier score": "How little a point fits the points around it, by the chosen method.",
}


def terms(*names: str) -> dict[str, str]:
    """Give the meaning of each of these words."""
    return {name: _TERMS[name] for name in names}
