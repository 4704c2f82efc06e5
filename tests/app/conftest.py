import pytest


@pytest.fixture(scope="session")
def served():
    from app.driving import workbench

    with workbench() as process:
        yield process


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    from browsers import chromium

    # Without a graphics card, the moving bar of progress would take a core.
    flags = ["--force-prefers-reduced-motion"]
    with chromium(tmp_path_factory.mktemp("profile"), logs=["browser"], flags=flags) as started:
        yield started


@pytest.fixture
def page(browser, served, tmp_path):
    """A fresh page, which must end with its session alive and no error in the console."""
    from app.driving import Page

    browser.get_log("browser")
    fresh = Page(browser, served.address, tmp_path)
    yield fresh
    is_connected = fresh.run("return Shiny.shinyapp.isConnected()")
    failed_outputs = fresh.texts(".shiny-output-error")
    errors = [
        entry["message"] for entry in browser.get_log("browser") if entry["level"] == "SEVERE"
    ]
    browser.get("about:blank")
    assert (is_connected, failed_outputs, errors) == (True, [], [])
