import json
import logging
import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from running.helpers import contest, hold, rows, substance, wait_until
from support import run

import basisfit
from basisfit.contest.running import cluster as clusters
from basisfit.contest.running import connection
from basisfit.contest.study import Study
from basisfit.errors import InputError, RunError

distributed = pytest.importorskip("distributed")


class Cluster(ExitStack):
    """A scheduler and its workers, each a process on loopback."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.file = folder, folder / "scheduler.json"

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.push(self)
            self.scheduler = self._start("scheduler", "--port", "0")
            wait_until(lambda: self.file.exists() and self.file.read_text().endswith("}"))
            self.address = json.loads(self.file.read_text())["address"]
            self.client = distributed.Client(self.address, set_as_default=False)
            self.callback(self.client.close)
            on_failure.pop_all()
        return self

    def _start(self, role, *options, **environment):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *options]
        command += ["--host", "127.0.0.1", "--scheduler-file", str(self.file)]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)} | environment
        process = subprocess.Popen(
            command, stderr=subprocess.DEVNULL, env=environment, cwd=self.folder
        )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def add_worker(self, threads=1, **environment):
        return self._start("worker", "--no-nanny", "--nthreads", str(threads), **environment)

    def wait_for_workers(self, count):
        wait_until(lambda: len(self.client.nthreads()) == count)

    def tasks_run(self, name):
        """How many tasks of this name each worker has finished."""

        def count(dask_worker):
            log = dask_worker.state.stimulus_log
            done = [event.key for event in log if type(event).__name__ == "ExecuteSuccessEvent"]
            return sum(key.startswith(f"basisfit-{name}") for key in done)

        return self.client.run(count)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.add_worker(threads=1)
        cluster.add_worker(threads=2)
        cluster.wait_for_workers(2)
        yield cluster


@pytest.mark.slow
def test_trials_run_on_the_workers_and_give_local_results(cluster, monkeypatch):
    options = {"methods": ["linear", "rbf", "spline"], "budget": 15, "repeats": 4}
    local = basisfit.compare(*rows(), **options, n_jobs=1)
    batches = cluster.tasks_run("trials")
    monkeypatch.delattr(Study, "run")
    remote = basisfit.compare(*rows(), **options, client=cluster.client)
    assert substance(remote.to_dict()) == substance(local.to_dict())
    assert all(count > batches[worker] for worker, count in cluster.tasks_run("trials").items())
    assert cluster.client.status == "running"
    wait_until(lambda: not any(cluster.client.has_what().values()))


@pytest.mark.slow
def test_the_command_line_takes_an_address(cluster, table):
    before = sum(cluster.tasks_run("trials").values())
    study = ["--target", "y", "--methods", "mean,linear", "--repeats", 3, "--json"]
    done = run("compare", table, *study, "--scheduler", cluster.address)
    assert json.loads(done.stdout)["results"][0]["verdict"]["best"] == "linear"
    assert done.stderr == ""
    assert sum(cluster.tasks_run("trials").values()) > before


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("__version__ = '0.0.1'", "has basisfit 0.0.1"),
        ("raise ModuleNotFoundError('absent')", "cannot import basisfit"),
    ],
)
def test_a_worker_without_this_basisfit_is_named(cluster, tmp_path, source, message):
    (tmp_path / "basisfit.py").write_text(source)
    worker = cluster.add_worker(PYTHONPATH=str(tmp_path))
    cluster.wait_for_workers(3)
    try:
        with pytest.raises(RunError, match=f"worker tcp://127.0.0.1:.* {message}"):
            hold(cluster=cluster.client)
    finally:
        worker.kill()
        cluster.wait_for_workers(2)


@pytest.mark.slow
def test_a_cluster_that_loses_one_part_after_another(tmp_path, monkeypatch, caplog):
    with Cluster(tmp_path) as cluster:
        with monkeypatch.context() as hasty:
            hasty.setattr(clusters, "_SECONDS_FOR_A_FIRST_WORKER", 0)
            with pytest.raises(RunError, match=f"no workers.*dask worker {cluster.address}"):
                hold(cluster=cluster.address)

        # The only worker dies, and with it every copy of the data but the scheduler's.
        only, news = cluster.add_worker(), []
        cluster.wait_for_workers(1)

        def replace_worker(records):
            if len(records) == 2:
                only.kill()
                cluster.add_worker()

        study = contest(repeats=40)
        survived = hold(study, cluster=cluster.address, watch=replace_worker, tell=news.append)
        assert substance(survived) == substance(hold(study))
        assert "is gone" in news[0]

        cluster.client.close()
        with pytest.raises(InputError, match="client is closed"):
            hold(cluster=cluster.client)
        monkeypatch.setattr(logging.getLogger("distributed"), "handlers", [caplog.handler])
        with pytest.raises(RunError, match="Lost the Dask scheduler"):
            hold(study, cluster=cluster.address, watch=lambda _: cluster.scheduler.kill())
        assert "Traceback" not in caplog.text


def test_an_unreachable_scheduler(monkeypatch):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
    monkeypatch.setattr(connection, "_SECONDS_TO_CONNECT", 0.3)
    with pytest.raises(RunError, match=f"Cannot reach a Dask scheduler at {address}"):
        hold(cluster=address)


@pytest.mark.parametrize("address", ["", "127.0.0.1", "odd://127.0.0.1:1", "127.0.0.1:port", 8786])
def test_what_is_not_an_address_is_refused(address, monkeypatch):
    monkeypatch.delattr(distributed.Client, "start")
    with pytest.raises(InputError, match="an address"):
        hold(cluster=address)


def test_a_missing_extra_names_its_cure(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r'pip install "\.\[cluster\]"'):
        hold(cluster="any")
