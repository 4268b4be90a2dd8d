"""URLs as hosts print them, and TLS."""

import pytest
from sqlalchemy import make_url

from foureyes_tools import ToolError, Unavailable
from foureyes_tools.sql import grants
from foureyes_tools.sql.drivers.urls import mysql_options
from foureyes_tools.sql.reading import read
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.target import parse_url
from tests.tools.sql.databases import target_of

SPELLINGS = {
    "disable": ["ssl-mode=DISABLED", "ssl=false", "useSSL=false", "ssl_disabled=true", "sslmode=disable"],
    "require": ["ssl-mode=REQUIRED", "sslmode=require", "ssl=true", "useSSL=true&requireSSL=true", "tls=skip-verify"],
    "verify-ca": ["sslMode=VERIFY_CA", "useSSL=true&verifyServerCertificate=true"],
    "verify-full": ["ssl_mode=VERIFY_IDENTITY", "sslaccept=strict", 'ssl={"rejectUnauthorized":true}', "tls=true"],
}


@pytest.mark.parametrize("mode", SPELLINGS)
def test_each_spelling_means_the_same_on_both_servers(mode):
    for options in SPELLINGS[mode]:
        assert mysql_options(parse_url(f"mysql://a@db/shop?{options}&reconnect=true")).mode == mode, options
        assert parse_url(f"postgres://a@db/shop?{options}&pgbouncer=true").query == {"sslmode": mode}, options


@pytest.mark.parametrize("scheme", ["mysql", "postgresql"])
@pytest.mark.parametrize("option", ["sslmod=require", "sslmode=sometimes"])
def test_an_unknown_option_is_named(scheme, option):
    with pytest.raises(ValueError, match=option.partition("=")[0]):
        parse_url(f"{scheme}://a@db/shop?{option}")


def test_mysql_connects_as_the_url_says(server):
    mysql = server("mysql")
    authority = f"ssl_ca={mysql.data}/ca.pem"

    def encryption(options):
        with read_session(target_of(f"{mysql.admin_url}?{options}")) as session:
            return session.encryption()

    assert encryption("useSSL=false") == "none"
    assert encryption("ssl-mode=REQUIRED") == encryption("") == "unverified"
    assert encryption(f"ssl-mode=VERIFY_CA&{authority}") == "verified"
    assert encryption(f"{authority}&ssl_check_hostname=false") == "verified"
    # The server has made its own certificate, for no host name.
    for options in (authority, "sslmode=verify-ca"):
        with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
            encryption(options)
    with pytest.raises(ToolError, match=r"/absent/ca\.pem"):
        encryption("ssl_ca=/absent/ca.pem")


@pytest.mark.parametrize("engine", ["mariadb", "postgres"])
def test_required_tls_never_falls_back(server, engine):
    with pytest.raises(ToolError, match="SSL"):
        read(target_of(f"{server(engine).admin_url}?ssl=true"), "SELECT 1")


@pytest.mark.parametrize(("engine", "said"), [("postgres", "not encrypted"), ("mysql", "not verified")])
def test_doctor_says_when_a_remote_connection_is_unprotected(shop, said, monkeypatch):
    assert grants.cautions(shop.target) == []

    monkeypatch.setattr(grants, "_is_local", lambda url: False)
    [(problem, _)] = grants.cautions(shop.target)
    assert said in problem


def test_only_loopback_and_sockets_count_as_local():
    places = ["db.example.com/x", "192.0.2.1/x", "localhost/x", "[::1]/x", "/x?host=/run/postgresql"]

    warned = [bool(grants.about_encryption("url", make_url(f"postgresql://a@{each}"), "none")) for each in places]

    assert warned == [True, True, False, False, False]
