"""The client, mostly against stand-ins for a service."""

import io
import json
import socket
import zipfile
from pathlib import Path

import pytest

import skerry

STATUS = {"id": "run", "kind": "fit", "state": "finished", "submitted": "2030-01-01T00:00:00Z"}


def test_the_token_goes_over_plain_http_beyond_loopback_only_when_asked(monkeypatch):
    # Making a client sends nothing.
    for host in ("service.invalid", "127.0.0.1.invalid", "localhost.invalid"):
        with pytest.raises(skerry.InputError, match="in the clear"):
            skerry.Client(f"http://{host}", "token")
        skerry.Client(f"http://{host}", "token", allow_http=True)
        skerry.Client(f"https://{host}", "token")
    monkeypatch.setenv("SKERRY_ALLOW_HTTP", "0")
    with pytest.raises(skerry.InputError):
        skerry.Client("http://service.invalid", "token")


@pytest.mark.parametrize(
    ("url", "token", "message"),
    [
        (None, "secret", "SKERRY_SERVER"),
        ("127.0.0.1:1", "secret", "must be like"),
        (8750, "secret", "must be like"),
        ("http://me:secret@127.0.0.1:1", "secret", "must be like"),
        ("http://127.0.0.1:1", None, "SKERRY_TOKEN"),
        ("http://127.0.0.1:1", "a secret\n", "not a token"),
    ],
)
def test_a_bad_setting_is_named_without_its_secret(url, token, message):
    with pytest.raises(skerry.InputError, match=message) as raised:
        skerry.Client(url, token)
    assert "secret" not in str(raised.value)


def test_loopback_is_reached_without_the_proxy(stand_in, monkeypatch):
    proxied = []
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, stand_in(lambda request: proxied.append(request) or (200, b"[]")))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert skerry.Client(stand_in(lambda request: (200, b"[]")), "token").runs() == []
    assert proxied == []


def test_a_restart_behind_a_proxy_is_ridden_out(stand_in):
    answers = iter([None, (502, b"Bad gateway"), (200, b"[]")])
    assert skerry.Client(stand_in(lambda request: next(answers)), "token").runs() == []


def test_an_absent_service_or_another_program_gives_a_plain_message(stand_in, cli, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        client = skerry.Client(f"http://127.0.0.1:{unheard.getsockname()[1]}", "t", patience=0.2)
        with pytest.raises(skerry.ServiceError, match="cannot be reached"):
            client.runs()
    monkeypatch.setenv("SKERRY_TOKEN", "token")
    for code in (200, 302, 404):
        ended = cli(f"status --server {stand_in(lambda request, code=code: (code, b'<html>'))}")
        assert (ended.code, "not as a skerry service does" in ended.err) == (1, True)


@pytest.mark.parametrize("name", ["../out.txt", "a/../../out.txt", "{}/out.txt", ".lease", "a\\b"])
def test_an_archive_cannot_write_outside_its_folder(stand_in, tmp_path, name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("settings.json", "{}")
        archive.writestr(name.format(tmp_path), "text")

    def answer(request):
        return 200, content.getvalue() if "archive" in request.path else json.dumps(STATUS).encode()

    with pytest.raises(skerry.ServiceError, match="archive was refused"):
        skerry.Client(stand_in(answer), "token").attach("run").fetch(tmp_path / "run")
    assert list(tmp_path.iterdir()) == []


def test_a_url_with_a_wrong_path_is_named(service):
    client = skerry.Client(f"{service.url}/runs", service.token)
    with pytest.raises(skerry.ServiceError, match=r"/runs answered with HTTP status 404.*address"):
        client.attach("run")


def test_an_id_without_a_service_says_how_to_name_one(cli, here):
    ended = cli("status 0123456789ab")
    assert (ended.code, "SKERRY_SERVER" in ended.err) == (2, True)


def test_a_malformed_study_is_named_before_anything_is_sent(stand_in, problem):
    requests = []
    client = skerry.Client(stand_in(requests.append), "token", patience=0)
    for single in ("problem.toml", problem, {"problem": problem}):
        with pytest.raises(skerry.InputError, match="must be a list"):
            client.submit_many(single)
    with pytest.raises(skerry.InputError, match=r"fits\[0\]: there is no problem"):
        client.submit_many([{"seed": 1}])
    assert requests == []


def test_a_served_screen_that_cannot_be_saved_says_how_to_collect_it(
    service, client, cli, here, monkeypatch
):
    monkeypatch.setenv("SKERRY_TOKEN", service.token)
    rows = "".join(f"a,{10**n},{y}\n" for n, y in enumerate([99, 95, 70, 30, 6, 1]))
    Path("plate.csv").write_text(f"curve,dose,response\n{rows}")
    ended = cli(f"screen plate.csv --out plate.csv/out --server {service.url}")
    assert (ended.code, f"skerry fetch {client.runs()[0].id} " in ended.err) == (2, True)
