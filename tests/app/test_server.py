"""Starting and stopping the workbench, and whom it answers. Only the tests' own one is asked."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from app.driving import PATIENCE, Page, workbench
from support import run
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from basisfit.app.guard import MAX_UPLOAD_BYTES

pytestmark = pytest.mark.slow


def response(served, headers, method="GET", path="/"):
    port = urlsplit(served.address).port
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        headers = {name: value.format(port=port) for name, value in headers.items()}
        connection.request(method, path, headers=headers)
        answer = connection.getresponse()
        return answer.status, answer.read().decode(), answer.headers


def open_socket(served, host="127.0.0.1:{port}", origin=None):
    """Connect to our own workbench, whatever name the Host header gives it."""
    port = urlsplit(served.address).port
    own = socket.create_connection(("127.0.0.1", port))
    address = f"ws://{host.format(port=port)}/websocket/"
    origin = origin and origin.format(port=port)
    return connect(address, sock=own, origin=origin, open_timeout=PATIENCE)


@pytest.mark.parametrize("host", ["127.0.0.1:{port}", "localhost:{port}"])
def test_its_own_page_is_answered(served, host):
    status, _, headers = response(served, {"Host": host, "Origin": f"http://{host}"})
    assert status == 200
    assert "default-src 'self'" in headers["Content-Security-Policy"]
    with open_socket(served, host, f"http://{host}") as websocket:
        assert "config" in json.loads(websocket.recv(PATIENCE))


@pytest.mark.parametrize(
    ("host", "origin"),
    [
        ("other.example:{port}", None),
        ("other.example:{port}", "http://other.example:{port}"),
        ("127.0.0.1.other.example:{port}", None),
        ("127.0.0.1:{port}", "http://other.example"),
        ("127.0.0.1:{port}", "http://127.0.0.1:1"),
        ("127.0.0.1:{port}", "null"),
    ],
)
def test_a_foreign_host_or_origin_is_refused(served, host, origin):
    headers = {"Host": host} | ({"Origin": origin} if origin else {})
    for path in ("/", "/static/workbench.js"):
        assert response(served, headers, path=path)[0] == 403
    with pytest.raises(InvalidStatus, match="403"):
        open_socket(served, host, origin)


def test_an_upload_past_the_limit_is_refused_before_it_is_read(served):
    path = "/session/none/upload/none"
    status, text, _ = response(served, {"Content-Length": str(MAX_UPLOAD_BYTES + 1)}, "POST", path)
    assert (status, "100 MB" in text) == (413, True)
    assert response(served, {"Transfer-Encoding": "chunked"}, "POST", path)[0] == 411


def test_a_path_that_was_not_uploaded_is_not_read(page, tmp_path):
    private = tmp_path / "private.csv"
    private.write_text("x,y\n1,2\n2,4\n3,6\n")
    claimed = [{"name": "private.csv", "size": 1, "type": "", "datapath": str(private)}]
    page.run("Shiny.setInputValue('upload', arguments[0])", claimed)
    page.click("Fit these cells")
    page.wait_for("#bringing_problem", "The box is empty")
    assert (page.text("#table_name"), private.exists()) == ("", True)


def test_a_port_in_use_and_a_missing_table_get_a_message(served):
    port = urlsplit(served.address).port
    assert f"Port {port} is in use" in run("app", "--port", port, "--no-browser", status=2).stderr
    assert "no file absent.csv" in run("app", "absent.csv", "--no-browser", status=2).stderr


def test_without_the_extra_it_says_what_to_install():
    program = "import sys; sys.modules['shiny'] = None; import basisfit.__main__ as m; m.main()"
    done = subprocess.run([sys.executable, "-c", program, "app"], capture_output=True, text=True)
    assert (done.returncode, 'pip install "basisfit[app]"' in done.stderr) == (1, True)


def test_it_opens_the_named_table_and_ctrl_c_leaves_nothing_behind(browser, tmp_path):
    table = tmp_path / "line.csv"
    table.write_text(content := "x,y\n1,3.1\n2,4.9\n3,7.1\n4,8.9\n5,11.2\n6,12.9\n")
    (temporary := tmp_path / "temporary").mkdir()
    environment = os.environ | {"TMPDIR": str(temporary)}
    with workbench("line.csv", cwd=tmp_path, env=environment, stderr=subprocess.PIPE) as process:
        assert process.address.startswith("http://127.0.0.1:")
        page = Page(browser, process.address, tmp_path)
        page.wait_for("#command", "basisfit fit line.csv --target y")
        assert list(temporary.iterdir())
        # A terminal sends it to the whole group. The pipes close once every worker has gone.
        os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate(timeout=PATIENCE)
    page.until(lambda: page.texts("#shiny-disconnected-overlay"))
    assert (process.returncode, errors) == (130, "Interrupted.\n")
    assert (list(temporary.iterdir()), table.read_text()) == ([], content)
