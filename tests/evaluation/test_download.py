import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from snaphdr.evaluation import scene_paths, transfer
from snaphdr.files import partial_prefix


@pytest.fixture
def server(monkeypatch):
    """A loopback server for `pages`, which records what is asked. Paths in `cut` end halfway."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    site = SimpleNamespace(pages={}, asked=[], cut=set(), agents=set())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.asked.append(self.path)
            site.agents.add(self.headers["User-Agent"])
            body = site.pages.get(self.path, b"")
            self.send_response(200 if self.path in site.pages else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if self.path in site.cut else body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        site.url = f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        http.shutdown()


@pytest.fixture
def download(cli, server, tmp_path):
    return lambda source, *options: cli("download", source, tmp_path / "data", "--mirror", server.url, *options)


def zipped(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, b"pixels")
    return buffer.getvalue()


def files_in(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


def publish(server, *names):
    listing = {name: {"date_published": day} for day, name in enumerate(names)}
    server.pages["/assets?type=hdris"] = json.dumps(listing).encode()
    for name in names:
        entry = {"url": f"{server.url}/{name}.hdr", "md5": hashlib.md5(name.encode()).hexdigest(), "size": len(name)}
        server.pages[f"/files/{name}"] = json.dumps({"hdri": {"1k": {"hdr": entry}}}).encode()
        server.pages[f"/{name}.hdr"] = name.encode()


def test_a_cut_download_leaves_no_file_and_the_next_run_fetches_only_what_is_missing(download, server, tmp_path):
    test, train = "/SIGGRAPH17_HDR_Testset.zip", "/SIGGRAPH17_HDR_Trainingset.zip"
    server.pages = {test: zipped("Test/PAPER/a/HDRImg.hdr"), train: zipped("Training/001/HDRImg.hdr")}
    server.cut = {train}
    run = download("kalantari")
    assert run.code == 1 and "connection ended" in run.err
    assert files_in(tmp_path) == ["HDRImg.hdr", test[1:]]

    server.cut = set()
    (killed := tmp_path / "data" / f"{partial_prefix(train)}left.zip").touch()
    assert len(json.loads(download("kalantari", "--json").out)["skipped"]) == 1
    assert server.asked == [test, train, train] and not killed.exists()
    assert [scene_paths(tmp_path / "data", split)[0].parent.name for split in ("test", "train")] == ["a", "001"]


def test_unpacking_resumes_and_replaces_nothing(download, server, tmp_path):
    server.pages["/HDR.zip"] = zipped(*(f"cs/HDR_MATLAB_3x3/S00{n}0.hdr" for n in (1, 2)))
    download("funt")
    lost, edited = scene_paths(tmp_path / "data", "all")
    lost.unlink()
    edited.write_bytes(b"edited")
    assert download("funt").code == 0
    assert (lost.read_bytes(), edited.read_bytes(), server.asked) == (b"pixels", b"edited", ["/HDR.zip"])


@pytest.mark.parametrize("name", ["../out.hdr", "..\\out.hdr", "{}/out.hdr", "C:out.hdr"])
def test_an_archive_cannot_write_outside_its_folder(download, server, tmp_path, name):
    server.pages["/HDR.zip"] = zipped("fine.hdr", name.format(tmp_path))
    assert "points outside" in download("funt").err
    assert files_in(tmp_path) == ["HDR.zip"]


@pytest.mark.parametrize(
    ("page", "cause", "kept"),
    [
        (None, "Not Found", []),
        (b"<html>Log in</html>", "other than a zip", []),
        (zipped("a.hdr").replace(b"pixels", b"pixles"), "damaged", ["HDR.zip"]),
    ],
    ids=["missing", "page", "damaged"],
)
def test_a_bad_answer_is_named_and_yields_no_scene(download, server, tmp_path, page, cause, kept):
    server.pages = {"/HDR.zip": page} if page else {}
    run = download("funt")
    assert run.code == 1 and cause in run.err and "HDR.zip" in run.err
    assert files_in(tmp_path) == kept


def test_sizes_past_the_limit_are_refused(download, server, tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "MAX_BYTES", 5)
    server.pages["/HDR.zip"] = zipped("a.hdr")
    assert "the file is over" in download("funt").err
    (tmp_path / "data" / "HDR.zip").write_bytes(zipped("a.hdr"))
    assert "unpacks to over" in download("funt").err


def test_poly_haven_scenes_come_oldest_first_and_only_once(download, server, tmp_path):
    publish(server, "zoo", "attic", "beach")
    assert "Powered by Poly Haven" in download("polyhaven", "--count", 2).err
    assert files_in(tmp_path) == ["attic_1k.hdr", "zoo_1k.hdr"]
    server.asked.clear()
    assert "1 fetched, 1 already there" in download("polyhaven", "--scene", "zoo", "--scene", "beach").out
    assert server.asked == ["/files/beach", "/beach.hdr"]
    assert (tmp_path / "data" / "beach_1k.hdr").read_bytes() == b"beach"
    assert all(agent.startswith("snaphdr/") for agent in server.agents)


def test_poly_haven_answers_are_checked(download, server, tmp_path):
    publish(server, "zoo", "../up")
    server.pages["/zoo.hdr"] = b"oops"
    assert "checksum" in download("polyhaven", "--scene", "zoo").err
    assert "another --resolution" in download("polyhaven", "--scene", "zoo", "--resolution", "3k").err
    assert "not a name" in download("polyhaven").err
    server.pages["/files/zoo"] = server.pages["/files/zoo"].replace(server.url.encode(), tmp_path.as_uri().encode())
    assert "not a web address" in download("polyhaven", "--scene", "zoo").err
    assert files_in(tmp_path) == []
