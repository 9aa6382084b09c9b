import numpy as np
import pytest

from focuskit import SigmaRule
from focuskit.report import findings, plots
from focuskit.report.draw import figures
from focuskit.report.measures import Measures


def test_the_findings_name_what_was_built_in(analysis):
    harm, focus, gains, _ = findings.findings(Measures(analysis))
    assert harm.endswith("to outliers (-50.0) and holes (-20.0). It is not clearly hurt by harmless.")
    assert "rises under outliers (" in focus and "falls under holes (" in focus and "harmless" not in focus
    assert gains.endswith("adaptive policy gains accuracy on outliers (+40.0). It loses accuracy on holes (-20.0).")
    assert findings.headline(Measures(analysis)) == (
        "Refocusing raises accuracy under corruption from 66.7% to 73.3% and leaves clean accuracy at 90.0%."
    )


def test_a_change_within_noise_is_not_claimed(make_analysis):
    run = Measures(make_analysis({"mild": (0.89, 0.9, 0, 1024)}))
    assert "does not clearly change accuracy under corruption (89.0% to 90.0%)" in findings.headline(run)
    assert "No corruption clearly hurts it." in findings.findings(run)[0]


def test_a_run_without_a_policy_says_that_nothing_was_edited(analysis):
    findings = analysis.model_copy(update={"policy": "none"}).report().findings
    assert "The policy is none, so no input is edited and no answer changes." in findings


def test_a_smaller_size_alone_is_not_a_move_of_focus(make_analysis):
    run = Measures(make_analysis({"thinned": (0.9, 0.9, 0, 512)}))
    assert findings.findings(run)[1] == "No corruption clearly moves focus."


@pytest.mark.parametrize("options", [{}, {"rule": SigmaRule(alpha=2, beta=1)}])
def test_the_drawn_thresholds_give_the_stored_verdicts_at_every_size(make_analysis, options):
    run = Measures(make_analysis(examples=0, **options))
    for name in run.names:
        drawn = np.digitize(run.focus(name), run.thresholds) - 1
        assert (drawn == [each.verdict for each in run.sets(name)]).mean() >= 0.99


def test_histograms_hold_every_sample_and_the_whole_profile(analysis):
    figure = plots.histograms(Measures(analysis))
    assert [panel.title for panel in figure.panels] == ["clean", "outliers", "holes", "harmless"]
    assert [sum(series.y) for panel in figure.panels for series in panel.series] == pytest.approx([1] * 8)


def test_corruption_errors_stand_beside_the_published_rows(analysis):
    table = next(table for table in analysis.report().tables if table.name == "corruption-error")
    assert list(table.columns) == ["method", "outliers", "holes", "harmless", "mCE"]
    assert table.rows == [
        ["plain", 3, 1.5, 0.5, 1.667],
        ["refocused", 1, 2.5, 0.5, 1.333],
        ["Other (published)", 0.75, 0.75, 0.75, 0.75],
    ]


def test_a_single_sample_still_gives_a_page_with_a_warning(make_analysis):
    assert "With 1 sample a set" in make_analysis({"x": (0, 1, 9, 64)}, samples=1, levels=1).report().html()


def test_a_wide_range_of_focus_gets_a_logarithmic_axis(analysis, make_analysis):
    wide = make_analysis({"flood": (0.1, 0.5, 300, 1024)}, examples=0)
    figure = plots.histograms(Measures(wide))
    assert figure.x_log and not plots.histograms(Measures(analysis)).x_log
    assert np.ptp(np.diff(np.log(figure.panels[0].series[0].x))) < 1e-9
    places = [spot["at"] for spot in next(figures.draw_panels(figure)).spots]
    assert np.ptp(np.diff(places)) < 1e-3 and 0 < places[0] < places[-1] < 1
