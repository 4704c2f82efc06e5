"""The page in headless Chromium."""

import json
import os
import shutil

import pytest

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
TOO_WIDE = """
    const boxes = [document.documentElement, ...document.querySelectorAll('.bf-scroll, pre')];
    return boxes.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.tagName);
"""
BROKEN_IMAGES = "return [...document.images].filter(i => !i.naturalWidth).map(i => i.alt);"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    webdriver = pytest.importorskip("selenium.webdriver")
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if not (program and (driver := shutil.which("chromedriver"))):
        pytest.skip("Chromium or chromedriver is not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in (*FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('profile')}"):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


def faults(browser, path, width):
    """What is wrong with a page at this width, by kind."""
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get("about:blank")
    browser.get_log("browser")
    browser.get(address := path.as_uri())
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    sent = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
    asked = [request["request"]["url"] for request in sent if request["documentURL"] == address]
    found = {
        "console": [entry["message"] for entry in browser.get_log("browser")],
        "requests": [url for url in asked if url != address and not url.startswith("data:")],
        "overflow": browser.execute_script(TOO_WIDE),
        "images": browser.execute_script(BROKEN_IMAGES),
    }
    return {kind: listed for kind, listed in found.items() if listed}


@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("contest", ["awkward", "curve", "surface"])
def test_the_page_loads_alone_and_fits(browser, request, contest, width):
    assert faults(browser, request.getfixturevalue(contest) / "report.html", width) == {}
    assert browser.execute_script("return document.images.length") > 5


def test_each_kind_of_fault_is_noticed(browser, tmp_path):
    path = tmp_path / "bad.html"
    path.write_text('<!doctype html><img src="absent.png"><div style="width:900px">wide</div>')
    assert set(faults(browser, path, 360)) == {"console", "requests", "overflow", "images"}
