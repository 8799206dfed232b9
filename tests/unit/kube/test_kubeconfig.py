"""From a kubeconfig, as people keep it, to a server, a credential and a proxy."""

import codecs
import os
import ssl
import tempfile
from base64 import b64encode
from datetime import datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from harness.core.errors import UsageError
from harness.kube.api.access import Access
from harness.kube.api.kubeconfig import context_names

KUBECONFIG = """\
current-context: prod
contexts:
- {name: test, context: {cluster: test, user: me}}
clusters:
- {name: test, cluster: {server: "https://api.test.example:6443/"}}
users:
- {name: me, user: {token: kubeconfig-marker}}
"""


@pytest.fixture
def access(tmp_path):
    def read(content=KUBECONFIG, context="test"):
        (tmp_path / "config").write_bytes(content if isinstance(content, bytes) else content.encode())
        return Access(tmp_path / "config", context)

    return read


@pytest.mark.parametrize(
    "saved",
    [KUBECONFIG.replace("\n", "\r\n"), codecs.BOM_UTF8 + KUBECONFIG.encode(), KUBECONFIG.encode("utf-16")],
)
def test_a_kubeconfig_as_people_save_it(access, saved):
    assert access(saved).server == "https://api.test.example:6443"
    assert access(saved).credential().authorization == "Bearer kubeconfig-marker"


def with_user(user):
    return KUBECONFIG.replace("{token: kubeconfig-marker}", user)


NEVER_EXPIRES = "e30.e30.c2ln"  # a JWT with no claims


@pytest.mark.parametrize(
    ("user", "authorization"),
    [
        ("{tokenFile: token}", "Bearer from-the-file"),
        ("{token: inline-marker, tokenFile: token}", "Bearer inline-marker"),
        ("{username: Aladdin, password: open sesame}", "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="),
        (
            f"{{auth-provider: {{name: oidc, config: {{id-token: {NEVER_EXPIRES}}}}}}}",
            f"Bearer {NEVER_EXPIRES}",
        ),
        ("{auth-provider: {name: unknown}, token: inline-marker}", "Bearer inline-marker"),
        ('{username: 7, password: "\\u20ac-marker"}', "Basic NzrigqwtbWFya2Vy"),
        ("{}", None),
    ],
)
def test_each_way_to_log_in(access, tmp_path, user, authorization):
    (tmp_path / "token").write_text("from-the-file\n")
    assert access(with_user(user)).credential().authorization == authorization


@pytest.mark.parametrize(("more", "checked"), [("", True), (", insecure-skip-tls-verify: true", False)])
def test_the_server_is_verified_unless_the_kubeconfig_says_not_to(access, more, checked):
    tls = access(KUBECONFIG.replace('6443/"', f'6443/"{more}')).credential().tls
    assert tls.check_hostname is checked
    assert tls.verify_mode == (ssl.CERT_REQUIRED if checked else ssl.CERT_NONE)


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        ("{tokenFile: lost}", "No such file.*/lost"),
        ("{client-certificate: lost.crt}", "No such file.*/lost.crt"),
        ("{client-certificate-data: bm8=}", "PEM"),
    ],
)
def test_a_credential_that_cannot_be_read_names_the_cause(access, user, cause):
    with pytest.raises(UsageError, match=f"config: context test cannot be used: .*{cause}"):
        access(with_user(user)).credential()


@pytest.mark.parametrize(
    ("content", "context", "message"),
    [
        (KUBECONFIG, "tset", r"has no context 'tset'. Did you mean test\?"),
        (KUBECONFIG + "users: []\n", "test", "config:8: users: is given twice"),
        (KUBECONFIG.replace("marker}}", "marker}"), "test", "not valid YAML(?!.*marker)"),
        (KUBECONFIG.replace("https://", ""), "test", "must be a URL"),
        ("contexts: 3\n", "test", "needs a name and a context mapping"),
    ],
)
def test_a_bad_kubeconfig_names_the_cause(access, content, context, message):
    with pytest.raises(UsageError, match=message):
        access(content, context)


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("api.test.example", "", True),
        ("api.test.example", "other, .test.example", False),
        ("api.test.example", "test.example:6443", False),
        ("api.test.example", "st.example", True),
        ("192.0.2.7", "192.0.2.0/24", False),
        ("127.0.0.1", "", False),
    ],
)
def test_the_proxy_is_chosen_as_kubectl_does(access, monkeypatch, server, no_proxy, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert access(KUBECONFIG.replace("api.test.example", server)).proxy == (
        "http://proxy.example:3128" if proxied else None
    )


def test_the_kubeconfigs_own_proxy_is_taken_whatever_no_proxy_says(access, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    chosen = access(KUBECONFIG.replace('6443/"', '6443/", proxy-url: "http://proxy.example:3128"'))
    assert chosen.credential().pool.proxy.host == "proxy.example"


def test_no_other_variable_gives_a_proxy(access, monkeypatch):
    for name in ("HTTPS_PROXY", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ALL_PROXY", "http://proxy.example:3128")
    assert access().credential().pool.proxy is None


def test_of_several_files_the_first_with_a_name_wins_and_a_path_starts_at_its_own(tmp_path, monkeypatch):
    files = {
        "empty": "",
        "a/config": KUBECONFIG.partition("users:")[0],
        "b/config": with_user("{tokenFile: token}").replace("api.test", "api.other"),
    }
    for name, text in (files | {"b/token": "beside-the-second"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(str(tmp_path / name) for name in ["lost", *files]))
    chosen = Access(None, "test")
    assert chosen.server == "https://api.test.example:6443"
    assert chosen.credential().authorization == "Bearer beside-the-second"
    assert context_names(None) == ["test"]


def test_a_key_never_has_a_name_in_the_temporary_folder(access, tmp_path, monkeypatch):
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=me")
    dates = datetime(2020, 1, 1), datetime(2040, 1, 1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates).sign(key, None)
    pems = (
        certificate.public_bytes(Encoding.PEM),
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
    )
    user = "{{client-certificate-data: {}, client-key-data: {}}}".format(
        *(b64encode(pem).decode() for pem in pems)
    )
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    load, listings = ssl.SSLContext.load_cert_chain, []

    def listing(*args):
        listings.append(list(temporary.iterdir()))
        load(*args)

    monkeypatch.setattr(ssl.SSLContext, "load_cert_chain", listing)
    access(with_user(user)).credential()
    assert listings == [[]]
    assert list(temporary.iterdir()) == []
