"""A workbench of the tests' own, and a page that is used as a person would: by labels and texts."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

pytest.importorskip("shiny")
pytest.importorskip("selenium.webdriver")

from selenium.common import exceptions
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

# A loaded machine may have to compile the kernels first.
PATIENCE = 300
LAPTOP = {"width": 1366, "height": 680, "deviceScaleFactor": 1, "mobile": False}
REPLACED = (
    exceptions.StaleElementReferenceException,
    exceptions.NoSuchElementException,
    exceptions.ElementNotInteractableException,
    exceptions.ElementClickInterceptedException,
)
OUTPUTS = "header, footer, .problem, .prompt, .results, .plain-panel"
FIND = """
    const [selector, name] = arguments;
    const names = each => [each.ariaLabel, each.textContent.trim().replace(/\\s+/g, ' ')];
    const found = [...document.querySelectorAll(selector)].find(each =>
        each.checkVisibility({visibilityProperty: true}) && names(each).includes(name));
    return found?.control ?? found;
"""
TEXTS = """
    // Shiny's outputs have no box of their own.
    const isShown = each => getComputedStyle(each).display === 'contents'
        ? isShown(each.parentNode) : each.checkVisibility({visibilityProperty: true});
    return [...document.querySelectorAll(arguments[0])].filter(isShown).map(e => e.innerText);
"""


@contextmanager
def workbench(*arguments, **options):
    """Start `basisfit app`, and give its process with its `address`."""
    command = [sys.executable, "-m", "basisfit", "app", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell has its background jobs ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    ) as process:
        try:
            process.address = re.search(r"http://\S+", process.stdout.readline())[0]
            yield process
        finally:
            process.terminate()


class Page:
    """The workbench in the browser's present tab. Every action waits until it can be done."""

    def __init__(self, browser, address, downloads):
        self.browser = browser
        self.downloads = Path(downloads)
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", LAPTOP)
        saving = {"behavior": "allow", "downloadPath": str(downloads)}
        browser.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
        browser.get(address)
        self.until(lambda: self.run("return window.Shiny?.shinyapp?.isConnected()"))

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def until(self, condition):
        waiting = WebDriverWait(self.browser, PATIENCE, 0.15, ignored_exceptions=REPLACED)
        try:
            return waiting.until(lambda _: condition())
        except exceptions.TimeoutException:
            raise AssertionError(f"The page stays at:\n{self.text(OUTPUTS)}") from None

    def _act(self, selector, name, action):
        def attempt():
            element = self.run(FIND, selector, name)
            if element:
                action(element)
            return element

        return self.until(attempt)

    def control(self, label):
        return self._act("label", label, lambda _: None)

    def click(self, name):
        self._act("button, summary, a, td, th", name, lambda element: element.click())

    def click_point(self, label):
        """Move the pointer onto a point of the figure, and click whatever is there."""
        self._act(".point", label, lambda point: ActionChains(self.browser).click(point).perform())

    def tick(self, label):
        self._act("label", label, lambda element: element.click())

    def choose(self, label, text):
        self._act("label", label, lambda element: Select(element).select_by_visible_text(text))

    def choose_law(self, search):
        """Take the first law that the list finds for a text."""
        self._act("label", "Law", lambda element: element.send_keys(search))
        self.wait_for(".selectize-dropdown .option.active .highlight")
        self.press(Keys.ENTER)

    def type(self, label, text, end=Keys.ENTER):
        keys = (Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, text, end)
        self._act("label", label, lambda element: element.send_keys(*keys))

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def paste(self, text):
        """Put a text on the clipboard, and press Ctrl-V wherever the focus is."""
        permissions = ["clipboardReadWrite", "clipboardSanitizedWrite"]
        self.browser.execute_cdp_cmd("Browser.grantPermissions", {"permissions": permissions})
        self.browser.execute_cdp_cmd("Emulation.setFocusEmulationEnabled", {"enabled": True})
        self.run("return navigator.clipboard.writeText(arguments[0])", text)
        keys = ActionChains(self.browser).key_down(Keys.CONTROL).send_keys("v")
        keys.key_up(Keys.CONTROL).perform()

    def upload(self, path):
        self.browser.find_element("id", "upload").send_keys(str(path))

    def texts(self, selector):
        return self.run(TEXTS, selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def wait_for(self, selector, text=""):
        """Return what some elements show, once that is something and contains a text."""
        return self.until(lambda: text in (shown := self.text(selector)) and shown)

    def rows(self, selector):
        return [row.strip().split("\t") for row in self.texts(f"{selector} tbody tr")]

    def settled(self, in_command=""):
        """Wait for the outcome of a command that contains a text, and return the command."""
        is_done = """
            return document.querySelector('#command')?.textContent.includes(arguments[0])
                && !document.querySelector('#progress p, .is-coming')
                && !!document.querySelector('#estimates .hint, #fit_problem div');
        """
        self.until(lambda: self.run(is_done, in_command))
        return self.text("#command")

    def download(self, button, name):
        self.click(button)
        path = self.downloads / name
        self.until(lambda: path.exists() and path.stat().st_size)
        return path
