"""What the service refuses."""

import datetime
import ipaddress
import json
import signal
import stat

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import skerry
from benchmarks.service_process import Service, until
from benchmarks.service_restart import open_routes
from skerry.service.port import Port
from skerry.service.root import open_root


@pytest.fixture
def http(service, client):
    headers = {"Authorization": f"Bearer {service.token}"}
    with httpx.Client(base_url=service.url, headers=headers, trust_env=False, timeout=60) as http:
        yield http


def put(http, files, id="run", **fields):
    return http.put(f"/runs/{id}", files=[("files", item) for item in files.items()], data=fields)


def test_only_the_health_check_answers_without_the_token(service, http):
    assert open_routes(service, "run") == ["GET /health"]
    token = service.token
    for header in (f"Bearer {token[:-1]}", f"Bearer {token}0", f"Basic {token}", token, "Bearer é"):
        assert http.get("/runs", headers={"Authorization": header.encode()}).status_code == 401
    assert http.get(f"/runs?token={token}", headers={"Authorization": ""}).status_code == 401
    assert token not in service.log.read_text()


def test_no_page_needs_scripts_from_elsewhere(http):
    assert [http.get(page).status_code for page in ("/docs", "/redoc")] == [404, 404]
    assert http.get("/openapi.json").json()["paths"]["/runs"]["get"]["security"]


def test_a_submission_reads_nothing_but_its_upload(service, http, files, tmp_path):
    (table := tmp_path / "data.csv").write_bytes(files["data.csv"])
    (values := tmp_path / "values.json").write_text('{"k_absorb": 1}')
    for name in (str(table), table.as_uri(), f"../../../../../../../..{table}"):
        text = files["problem.toml"].replace(b'"data.csv"', json.dumps(name).encode())
        assert "not among the files" in put(http, {"problem.toml": text}).json()["detail"]
    for key in ("start_from", "config", "out", "address"):
        refusal = put(http, files, options=json.dumps({key: str(values)}))
        assert (refusal.status_code, key in refusal.json()["detail"]) == (400, True)
    assert http.get("/runs").json() == []
    assert list((service.root / "scratch").iterdir()) == []

    assert put(http, files | {"../../stray.csv": b""}).status_code == 201
    assert list(service.root.parent.rglob("stray.csv")) == []


@pytest.mark.parametrize(
    "fields",
    [
        {"id": "UPPER"},
        {"id": ".hidden"},
        {"id": "%2e%2e"},
        {"id": "a%0a"},
        {"id": "a" * 65},
        {"kind": "os"},
        {"kind": "screen"},
        {"options": "[1"},
        {"options": '{"seed": -1}'},
        {"options": '{"search": {"ilsands": 2}}'},
        {"options": '{"search": {"islands": 10000, "mga": {"population": 100000}}}'},
    ],
)
def test_a_bad_submission_is_refused_at_once(http, files, fields):
    assert put(http, files, **fields).status_code == 400
    assert http.get("/runs").json() == []


def test_the_upload_limit_holds_with_or_without_a_stated_length(service, http, files):
    assert put(http, files | {"large.csv": b"0" * 100_000}).status_code == 413
    start = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n'
    sent = 0

    def stream():
        nonlocal sent
        yield start
        while (sent := sent + 1) < 10_000:
            yield b"0" * 50_000

    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    assert http.put("/runs/run", content=stream(), headers=headers).status_code == 413
    assert sent < 2000  # the service hung up, and only the sockets' buffers took more


def test_beyond_loopback_it_takes_tls_or_consent_and_a_long_token():
    for host in ("127.0.0.1", "::1", "localhost"):
        Port(host, 0).check("short")
    for host in ("0.0.0.0", "::", "", "localhost.invalid"):
        with pytest.raises(skerry.InputError, match="--allow-http"):
            Port(host, 0).check(None)
        with pytest.raises(skerry.InputError, match="short enough to guess"):
            Port(host, 0, allow_http=True).check("short")
        Port(host, 0, allow_http=True).check(None)


def test_a_root_has_one_service_and_a_known_format(service, tmp_path):
    def refusal(folder):
        with pytest.raises(skerry.InputError) as raised, open_root(str(folder)):
            pass
        return str(raised.value)

    assert f"process {service.process.pid}" in refusal(service.root)
    (tmp_path / "thesis.txt").touch()
    assert "no service's root" in refusal(tmp_path)
    (tmp_path / "service.json").write_text('{"format": 2}')
    assert "format 2" in refusal(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["service.json", "thesis.txt"]


def test_a_generated_token_is_private_and_lasts(tmp_path):
    with open_root(str(tmp_path / "root")) as root:
        first = root.token()
    file = root.path / "token"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (root.path, file)] == [0o700, 0o600]
    with open_root(str(root.path)) as root:
        assert root.token() == first
        file.chmod(0o644)
        with pytest.raises(skerry.InputError, match="open to other users"):
            root.token()


def self_signed(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    day = datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(loopback, False).sign(key, hashes.SHA256())
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (folder / "cert").write_bytes(certificate.public_bytes(pem))
    (folder / "key").write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))
    return folder / "cert", folder / "key"


def test_a_service_with_tls_and_its_own_token_saves_its_runs_on_sigterm(tmp_path, problem):
    certificate, key = self_signed(tmp_path)
    tls = ("--tls-cert", certificate, "--tls-key", key)
    with Service(tmp_path, *tls, environment={"SKERRY_TOKEN": ""}) as service:
        service.token = (service.root / "token").read_text()
        with pytest.raises(skerry.ServiceError, match="SKERRY_CA_FILE"):
            service.client().runs()
        run = service.client(ca_file=certificate).submit(problem, islands=2, max_epochs=10**6)
        epoch = until(lambda: run.status().epoch)
        service.process.send_signal(signal.SIGTERM)
        assert service.process.wait(90) == 75
    saved = json.loads((service.root / "runs" / run.id / "run/status.json").read_text())
    assert (saved["state"], saved["checkpoint_epoch"] >= epoch) == ("interrupted", True)
    assert service.token.strip() not in service.log.read_text()
