"""The page in headless Chromium."""

import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from browsers import chromium
from export.cases import case
from plot.tables import HILL, design, plate
from support import run

import basisfit

webdriver = pytest.importorskip("selenium.webdriver")
ActionChains, Keys = webdriver.ActionChains, webdriver.Keys

TOO_WIDE = """
    const boxes = [document.documentElement, ...document.querySelectorAll('.bf-scroll, pre')];
    return boxes.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.tagName);
"""
TO_THE_TOP = """
    scrollBy(0, arguments[0].getBoundingClientRect().top - 2);
    arguments[1].focus({preventScroll: true});
"""
ROOM_UNDER_THE_BAR = """
    const bar = document.getElementById('answer').getBoundingClientRect();
    return document.activeElement.getBoundingClientRect().top - bar.bottom;
"""
# A sheet of A4 is so many pixels wide within the pages' margins.
PRINTED_WIDTH = 688
BROKEN_IMAGES = "return [...document.images].filter(i => !i.naturalWidth).map(i => i.alt);"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    profile = tmp_path_factory.mktemp("profile")
    with chromium(profile, logs=["browser", "performance"]) as started:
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


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A quadratic in a number, a count and a category, and its page."""
    result = basisfit.fit(design(), "yield", method="quadratic")
    path = tmp_path_factory.mktemp("study") / "page.html"
    result.report(path)
    return result, path


def control(browser, name, selector="label > :last-child"):
    """The field of an input of the profiler, or another part of its panel."""
    panel = browser.find_element("xpath", f"//div[@id='sliders']/div[label/span='{name}']")
    return panel.find_element("css selector", selector)


def retype(field, *keys):
    field.send_keys(Keys.CONTROL, "a", Keys.NULL, *keys)


def settings_shown(browser):
    row = {name: float(control(browser, name).get_property("value")) for name in ("temp", "passes")}
    return row | {"catalyst": control(browser, "catalyst", ":checked").text}


def prediction(browser):
    return browser.find_element("id", "prediction").text


def agrees_with_fields(browser, result):
    (expected,) = result.predict(settings_shown(browser))
    return float(prediction(browser)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("is_kept_in_memory", [True, False])
def test_after_back_the_prediction_is_for_the_values_in_the_fields(
    browser, study, is_kept_in_memory, tmp_path
):
    result, path = study
    assert faults(browser, path, 1280) == {}
    if not is_kept_in_memory:
        # A browser loads such a page afresh on Back, and then restores its fields.
        browser.execute_script("addEventListener('unload', () => {})")
    retype(control(browser, "temp"), "71")
    control(browser, "passes", "[type=range]").send_keys(Keys.END)
    control(browser, "catalyst").send_keys("C")
    assert settings_shown(browser) == {"temp": 71, "passes": 5, "catalyst": "C"}
    (tmp_path / "other.html").write_text("<!doctype html><title>other</title>")
    browser.get((tmp_path / "other.html").as_uri())
    browser.back()
    assert agrees_with_fields(browser, result)
    share = (settings_shown(browser)["temp"] - 70) / 20
    assert float(control(browser, "temp", "[type=range]").get_property("value")) == 100 * share


@pytest.mark.slow
def test_a_value_that_is_passed_through_while_typing_leaves_no_mark(browser, study):
    result, path = study
    assert faults(browser, path, 1280) == {}

    def curve():
        return control(browser, "passes", ".curve").get_attribute("points")

    at_start = curve()
    retype(control(browser, "temp"), "8")
    assert browser.find_element("id", "outside").is_displayed()
    control(browser, "temp").send_keys("5")
    assert agrees_with_fields(browser, result)
    heights = [float(point.split(",")[1]) for point in curve().split()]
    assert np.ptp(heights) > 30
    retype(control(browser, "temp"), "80")
    assert curve() == at_start


@pytest.mark.slow
def test_an_emptied_field_takes_the_answer_away_until_it_is_filled(browser, study):
    result, path = study
    assert faults(browser, path, 1280) == {}
    retype(control(browser, "temp"), Keys.DELETE)
    assert browser.find_element("id", "answer").text == "yield: Enter a value for temp."
    control(browser, "temp").send_keys("77")
    assert agrees_with_fields(browser, result)
    assert not browser.find_element("id", "lacking").is_displayed()


@pytest.mark.slow
def test_a_count_takes_only_whole_numbers(browser, study):
    assert faults(browser, study[1], 1280) == {}
    visited = []
    for key in (Keys.HOME, *[Keys.RIGHT] * 4):
        control(browser, "passes", "[type=range]").send_keys(key)
        visited.append(control(browser, "passes").get_property("value"))
    assert visited == ["1", "2", "3", "4", "5"]
    retype(control(browser, "passes"), "2.5")
    assert prediction(browser) == ""
    assert "a whole number for passes" in browser.find_element("id", "answer").text


@pytest.mark.slow
def test_the_profiler_starts_at_the_commonest_level_and_the_figures_name_it(browser, study):
    assert faults(browser, study[1], 1280) == {}
    assert settings_shown(browser) == {"temp": 80, "passes": 3, "catalyst": "B"}
    captions = [each.text for each in browser.find_elements("css selector", "figcaption")]
    assert sum("catalyst = B" in caption for caption in captions) == 2


@pytest.mark.slow
@pytest.mark.parametrize("width", [360, 1280])
def test_the_bar_of_the_answer_never_covers_the_control_in_focus(browser, study, width):
    assert faults(browser, study[1], width) == {}
    controls = browser.find_elements("css selector", "#sliders input, #sliders select")
    for earlier, later in pairwise(controls):
        # The earlier control is scrolled to just where the bar sticks, and then tabbed back to.
        browser.execute_script(TO_THE_TOP, earlier, later)
        ActionChains(browser).key_down(Keys.SHIFT).send_keys(Keys.TAB).key_up(Keys.SHIFT).perform()
        assert browser.switch_to.active_element == earlier
        assert browser.execute_script(ROOM_UNDER_THE_BAR) >= 0


@pytest.mark.slow
def test_on_a_phone_the_coded_and_the_natural_table_keep_their_headings(browser, study):
    assert faults(browser, study[1], 360) == {}
    headings = browser.find_elements("css selector", "thead th:first-child")
    assert {"coded term", "term"} <= {each.text for each in headings if each.size["height"] > 9}


@pytest.fixture(scope="module")
def plate_page(tmp_path_factory):
    table = plate(12).replace({"compound": {"C1": "<b>C1</b>"}})
    result = basisfit.fit(table, "resp", by="compound", formula=HILL, n_jobs=1)
    path = tmp_path_factory.mktemp("plate") / "page.html"
    result.report(path)
    return result, path


@pytest.mark.slow
def test_the_table_of_many_curves_sorts_by_any_column(browser, plate_page):
    result, path = plate_page
    assert faults(browser, path, 1280) == {}

    def after_pressing(heading):
        browser.find_element("xpath", f"//button[.='{heading}']").send_keys(Keys.ENTER)
        return [each.text for each in browser.find_elements("css selector", "#curves tbody th")]

    fitted = [name for name, curve in result.curves.items() if curve.status == "ok"]
    rising = sorted(fitted, key=lambda name: result.curves[name].constants["EC50"].value)
    assert after_pressing("EC50") == [*rising, "C3", "C5"]
    assert after_pressing("EC50") == [*reversed(rising), "C3", "C5"]
    assert after_pressing("EC50") == list(result.curves)
    assert after_pressing("status")[:2] == ["C5", "C3"]
    assert after_pressing("compound")[-4:] == ["C9", "C10", "C11", "C12"]
    assert "<b>C1</b>" in result.curves


@pytest.mark.slow
def test_on_a_phone_only_the_table_of_curves_scrolls_sideways(browser, plate_page):
    assert faults(browser, plate_page[1], 360) == {"overflow": ["DIV"]}


@pytest.mark.slow
@pytest.mark.parametrize("page", ["study", "plate_page", "awkward"])
def test_a_page_fits_the_width_of_paper(browser, request, page):
    made = request.getfixturevalue(page)
    path = made / "report.html" if page == "awkward" else made[1]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    try:
        assert faults(browser, path, PRINTED_WIDTH) == {}
    finally:
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
