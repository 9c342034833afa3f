import json
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from snaphdr import Settings, convert_all
from snaphdr.errors import InputError
from snaphdr.parallel import limit_threads, thread_count
from snaphdr.pipeline import cluster
from snaphdr.pipeline.cluster import map_jobs

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


def test_jobs_overlap_within_the_limit_on_threads_and_keep_their_order():
    both_running = threading.Barrier(2, timeout=20)

    def work(job):
        both_running.wait()
        return job, thread_count()

    with limit_threads(2):
        assert [job for job, _ in map_jobs(work, "abcd", at_once=2)] == list("abcd")
    with limit_threads(1):
        assert map_jobs(lambda _: threading.get_ident(), "ab", at_once=2) == [threading.get_ident()] * 2


@pytest.fixture
def dask(tmp_path):
    """The address of a scheduler, and its two worker processes, all started in another folder."""
    distributed = pytest.importorskip("distributed")
    (home := tmp_path / "cluster").mkdir()
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", "address.json"]
        processes.append(subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", ".")
        deadline = time.monotonic() + 120
        while not (home / "address.json").exists():
            assert time.monotonic() < deadline, "the scheduler did not start"
            time.sleep(0.1)
        with distributed.Client(scheduler_file=str(home / "address.json"), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads((home / "address.json").read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_writes_the_same_files(dask, camera, scene):
    address, workers = dask
    Path("card").mkdir()
    for n in range(12):
        camera.shoot(f"card/{n}.dng", scene, seed=n)
    Path("card/bad.dng").write_bytes(b"")
    settings = Settings(model="fast")

    def kill_midway(done, _):
        if done == 4:
            workers[0].kill()

    report = convert_all("card", "there", settings, clip=True, scheduler=address, progress=kill_midway)
    convert_all("card", "here", settings, clip=True)
    assert workers[0].poll() is not None and (report["written"] + report["skipped"], report["failed"]) == (12, 1)
    here, there = ({path.name: path.read_bytes() for path in Path(name).iterdir()} for name in ("here", "there"))
    assert len(here) == 12 and here == there


def test_an_address_without_a_scheduler_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"127\.0\.0\.1:\d+: no Dask scheduler answers"):
            map_jobs(abs, [1], f"127.0.0.1:{closed.getsockname()[1]}")
