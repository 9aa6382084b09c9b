"""The page in Firefox, through Mozilla's own driver. The tests are skipped without the two."""

import shutil
import socket

import pytest

marionette = pytest.importorskip("marionette_driver")

PIXELS = """const done = arguments[0];
requestAnimationFrame(() => requestAnimationFrame(() => done(document.querySelector("#after canvas").toDataURL())));"""
CROSSED = """const canvas = document.querySelector("#after canvas");
const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
return data.filter((red, i) => i % 4 === 0 && red > 180 && data[i + 2] < 45).length;"""


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if path is None:
        pytest.skip("Firefox is not on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = tmp_path_factory.mktemp("firefox")
    driver = marionette.marionette.Marionette(
        bin=path, port=port, headless=True, workspace=str(folder), gecko_log=str(folder / "log")
    )
    driver.start_session()
    yield driver
    driver.cleanup()


@pytest.fixture(scope="module")
def address(analysis, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "page.html"
    analysis.report().write_html(path)
    return path.as_uri()


def find(firefox, selector):
    return firefox.find_element("css selector", selector)


def test_a_cloud_is_drawn_turned_and_reset(firefox, address):
    firefox.navigate(address)
    home = firefox.execute_async_script(PIXELS)
    assert firefox.execute_script(CROSSED) > 100
    find(firefox, "#after canvas").send_keys(marionette.keys.Keys.ARROW_LEFT, "+")
    assert firefox.execute_async_script(PIXELS) != home
    find(firefox, "#reset").click()
    assert firefox.execute_async_script(PIXELS) == home


def test_a_figure_opens_its_samples_and_the_list_follows_the_menus_after_back(firefox, address):
    def count_is(text):
        return marionette.Wait(firefox, timeout=20).until(lambda _: find(firefox, "#count").text == text)

    firefox.navigate(address)
    keys = marionette.keys.Keys
    find(firefox, "#figure-accuracy .panel").send_keys(keys.ARROW_DOWN, keys.ARROW_DOWN, keys.ENTER)
    assert count_is("16 shown of 200 matching") and find(firefox, ".card small").text.startswith("holes")
    firefox.navigate("about:blank")
    firefox.go_back()
    assert find(firefox, "[name=Corruption]").get_property("value") == "holes"
    assert count_is("16 shown of 200 matching")
