"""The page in headless Chromium."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from export.cases import case
from support import run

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


@pytest.mark.slow
@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("contest", ["awkward", "curve", "surface"])
def test_the_page_loads_alone_and_fits(browser, request, contest, width):
    assert faults(browser, request.getfixturevalue(contest) / "report.html", width) == {}
    assert browser.execute_script("return document.images.length") > 5


def test_each_kind_of_fault_is_noticed(browser, tmp_path):
    path = tmp_path / "bad.html"
    path.write_text('<!doctype html><img src="absent.png"><div style="width:900px">wide</div>')
    assert set(faults(browser, path, 360)) == {"console", "requests", "overflow", "images"}


def model_page(folder, name, *flags):
    example = case(name)
    example.model.save(folder / "m")
    run("report", folder / "m", "-o", folder / "m.html", *flags)
    return example, folder / "m.html"


@pytest.mark.slow
@pytest.mark.usefixtures("one_fold")
@pytest.mark.parametrize("name", ["awkward text", "no feature", "only categories", "seven decades"])
def test_a_model_page_loads_alone_fits_and_keeps_text_as_text(browser, name, tmp_path):
    title = "</title></script><script>document.title = 1</script>"
    _, path = model_page(tmp_path, name, "--title", title)
    assert faults(browser, path, 360) == {}
    assert browser.title == browser.find_element("css selector", "h1").text == title
    assert browser.execute_script("return document.scripts.length") == 1
    assert float(browser.find_element("id", "prediction").text)


@pytest.mark.slow
@pytest.mark.usefixtures("one_fold")
def test_the_profiler_follows_the_keyboard_and_agrees_with_predict(browser, tmp_path):
    from selenium.webdriver import Keys

    example, path = model_page(tmp_path, "spline")
    assert faults(browser, path, 1280) == {}
    panels = browser.find_elements("css selector", "#sliders > div")
    fields = {
        p.find_element("css selector", "span").text: p.find_element(
            "css selector", "label > :last-child"
        )
        for p in panels
    }

    def agrees():
        row = {name: field.get_property("value") for name, field in fields.items()}
        labels = {
            n: fields[n].find_element("css selector", ":checked").text for n in ("site", "gears")
        }
        frame = pd.DataFrame(
            [labels | {"when": pd.Timestamp(row["when"]), "dose": float(row["dose"])}]
        )
        shown = [
            float(browser.find_element("id", n).get_attribute("data-value"))
            for n in ("prediction", "lower", "upper")
        ]
        np.testing.assert_allclose(
            shown, np.r_[example.model.predict(frame), *example.model.predict_interval(frame)], 1e-8
        )
        assert (
            browser.find_element("id", "outside").is_displayed() == example.model.outside(frame)[0]
        )
        return shown[0]

    seen = {agrees()}
    for panel in panels:
        for keys in (Keys.HOME, Keys.RIGHT):
            panel.find_element("css selector", "[type=range]").send_keys(keys)
            seen.add(agrees())
    assert len(seen) > 5
    fields["dose"].send_keys(Keys.CONTROL, "a", Keys.NULL, "9e5")
    agrees()
    assert browser.find_element("id", "outside").is_displayed()
