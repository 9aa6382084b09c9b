import numpy as np
import pytest

from focuskit import CalibratedRule, FocusProfile, SigmaRule


def skewed(sizes, seed):
    """Clean focus that rises with size and is far from normal."""
    return 0.05 * np.log(sizes) + 0.01 * np.random.default_rng(seed).gamma(3, 1, len(sizes))


@pytest.fixture(scope="module")
def profile():
    sizes = np.repeat([128, 256, 512, 1024], 3000)
    return FocusProfile.fit(skewed(sizes, 0), sizes, "argmax")


@pytest.mark.parametrize("size", [128, 300, 1024, 1500])
@pytest.mark.parametrize("rate", [0.02, 0.1])
def test_false_alarms_are_as_asked_at_any_size(profile, size, rate):
    sizes = np.full(20000, size)
    verdict = CalibratedRule(false_alarm=rate).verdict(profile, skewed(sizes, 1), sizes)
    assert [(verdict == side).mean() for side in (-1, 1)] == pytest.approx([rate / 2] * 2, abs=0.012)
    assert ((profile.p_value(skewed(sizes, 1), sizes) <= rate) == (verdict != 0)).all()


def test_the_papers_rule(profile):
    mean, sd = profile.moments(512)
    focus = mean + sd * np.array([-1.01, -0.99, 1.99, 2.01])
    assert SigmaRule(alpha=2, beta=1).verdict(profile, focus, [512] * 4).tolist() == [-1, 0, 0, 1]


def test_p_values_keep_falling_beyond_the_calibration_data(profile):
    assert (np.diff(profile.p_value([0.5, 0.55, 0.6], [1024] * 3)) < 0).all()


def test_a_constant_focus_is_in_focus():
    profile = FocusProfile.fit([0.0] * 100, [1] * 100, "argmax")
    assert profile.p_value([0.0], [1]) == 1
    assert CalibratedRule().verdict(profile, [0.0, 0.5], [1, 1]).tolist() == [0, 1]


def test_samples_of_all_different_sizes():
    sizes = np.arange(20, 2020)
    profile = FocusProfile.fit(skewed(sizes, 0), sizes, "argmax")
    assert sum(known.count for known in profile.sizes) == 2000
    assert (CalibratedRule().verdict(profile, skewed(sizes, 1), sizes) != 0).mean() == pytest.approx(0.05, abs=0.02)
