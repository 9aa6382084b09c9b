import pytest
import torch

from focuskit import FocuskitError
from focuskit.network import Output


def test_one_logit_is_the_second_of_two_classes():
    output = Output(single=True)
    logits = output.to_logits(torch.tensor([[-9.0], [2.0]]))
    torch.testing.assert_close(output.probabilities(logits)[:, 1], torch.tensor([-9.0, 2.0]).sigmoid())
    assert output.labels(logits).tolist() == [0, 1] and output.from_logits(logits + 5).tolist() == [[-9], [2]]


@pytest.mark.parametrize("output", [Output(), Output(multi_label=True), Output(single=True)])
def test_the_mean_of_two_answers_is_that_of_their_probabilities(output):
    first, second = torch.randn(2, 5, 2, generator=torch.Generator().manual_seed(0)) * 3
    expected = (output.probabilities(first) + output.probabilities(second)) / 2
    torch.testing.assert_close(output.probabilities(output.mean(first, second)), expected)
    torch.testing.assert_close(output.mean(first, first), first)


def test_agreement_of_elements_leaves_out_padding_and_missing_labels():
    logits, labels = torch.eye(4)[None], torch.tensor([[0, 2, -1, 3]])
    assert Output(per_element=True).agreement(logits, labels, torch.tensor([[True, True, True, False]])) == 0.5


def test_probabilities_come_back_and_other_values_are_refused():
    output, values = Output("probabilities", multi_label=True), torch.tensor([[0.0, 0.3, 1.0]])
    assert output.to_logits(values).isfinite().all()
    torch.testing.assert_close(output.from_logits(output.to_logits(values)), values)
    with pytest.raises(FocuskitError, match="output='logits'"):
        output.to_logits(values + 1)
