import pytest
from playwright.sync_api import expect

from focuskit.report.stream import Stream
from focuskit.verdict.monitor import MonitorState

SETTING = {"false_alarm": 0.01, "flag_rate": 0.05, "calibration_samples": 100}
DRIFTED = MonitorState(
    **SETTING,
    seen=3000,
    flagged=100,
    reasons={"novel: <b>": 100},
    alarm_at=2907,
    evidence=[0] * 1900 + [0.7 * step for step in range(1, 101)],
    flags=[False] * 1900 + [True] * 100,
)


def test_the_figures_keep_the_alarm_and_count_from_the_start_of_the_stream():
    stream = Stream(**DRIFTED.model_dump())
    evidence, flags = (figure.panels[0] for figure in stream.report().figures)
    curve = dict(zip(evidence.series[0].x, evidence.series[0].y, strict=True))
    assert (min(curve), max(curve), evidence.thresholds) == (1001, 3000, [2907])
    assert curve[2907] == pytest.approx(4.9) and evidence.reference == pytest.approx(4.605, abs=0.001)
    assert (flags.series[0].y[0], flags.series[0].y[-1]) == (0, 50)
    assert sum(record["alarm"] for record in stream.records()) == 94


def test_a_damaged_history_gets_one_line(cli, tmp_path):
    (tmp_path / "monitor.json").write_text(DRIFTED.model_copy(update={"flags": []}).model_dump_json())
    ran = cli("report", tmp_path / "monitor.json")
    assert ran.code == 1 and "is damaged" in ran.err


def test_an_empty_stream_has_a_page():
    assert "No drift was found in 0 samples." in Stream(**SETTING).report().html()


def test_a_saved_monitor_gives_its_page(cli, show, tmp_path):
    (tmp_path / "monitor.json").write_text(DRIFTED.model_dump_json())
    ran = cli("report", tmp_path / "monitor.json", "--html", tmp_path / "stream.html")
    assert ran.code == 0 and "the alarm was raised at sample 2,907 of 3,000" in ran.out
    page = show((tmp_path / "stream.html").read_text("utf-8"))
    expect(page.locator("#table-reasons")).to_contain_text("novel: <b>")
    page.locator("#figure-evidence .panel").press("ArrowLeft")
    expect(page.locator("#tip")).to_have_text("sample 1,001 evidence: 0.0")
