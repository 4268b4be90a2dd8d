"""URLs as hosts print them, and TLS."""

import ssl
import subprocess

import pytest
from sqlalchemy import make_url

from foureyes_tools import ToolError, Unavailable
from foureyes_tools.sql import grants
from foureyes_tools.sql.drivers.urls import mysql_options
from foureyes_tools.sql.reading import read
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.target import parse_url
from tests.support.servers import PostgreSQL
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
        query = parse_url(f"postgres://a@db/shop?{options}&pgbouncer=true&sslrootcert=/ca").query
        assert query == {"sslmode": mode, "sslrootcert": "/ca"}, options


AS_PRINTED = [
    "postgresql://app:s3cret@ep-1-pooler.neon.example/shop?sslmode=require&channel_binding=require",
    "postgresql://app:s3cret@neon.example/shop?sslmode=require&options=endpoint%3Dep-1",
    "postgres://app:s3cret@pooler.supabase.example:6543/shop?sslmode=require&supa=base-pooler.x",
    "postgresql://app:s3cret@supabase.example:6543/shop?pgbouncer=true&connection_limit=1&schema=public&ssl=true",
    "jdbc:postgresql://azure.example:5432/shop?user=app&password=s3cret&sslmode=require",
    "jdbc:postgresql://neon.example/shop?user=app&password=s3cret&sslmode=require&channelBinding=require",
    "jdbc:postgresql://supabase.example:6543/shop?user=app&password=s3cret&prepareThreshold=0&ssl=true",
    "jdbc:postgresql://db.example/shop?user=app&password=s3cret&sslfactory=org.postgresql.ssl.NonValidatingFactory",
    "postgresql://app:s3cret@psdb.example:5432/shop?sslmode=verify-full&sslrootcert=system",
    "mysql://app:s3cret@digitalocean.example:25060/shop?ssl-mode=REQUIRED",
    'mysql://app:s3cret@psdb.example/shop?ssl={"rejectUnauthorized":true}',
    "mysql://app:s3cret@psdb.example/shop?tls=true&interpolateParams=true",
    "jdbc:mysql://psdb.example/shop?user=app&password=s3cret&sslMode=VERIFY_IDENTITY",
    "jdbc:mysql://azure.example:3306/shop?user=app&password=s3cret&useSSL=true&requireSSL=false&serverTimezone=UTC",
    "jdbc:mariadb://rds.example:3306/shop?user=app&password=s3cret&sslMode=trust&socketTimeout=1500",
]


@pytest.mark.parametrize("printed", AS_PRINTED)
def test_a_url_as_a_host_prints_it_is_encrypted_and_hides_its_password(printed):
    url = parse_url(printed)

    assert (url.username, url.password, url.database) == ("app", "s3cret", "shop")
    assert "s3cret" not in str(url)
    mode = mysql_options(url).mode if url.get_backend_name() == "mysql" else url.query["sslmode"]
    assert mode in ("require", "verify-full")
    assert parse_url(url.render_as_string(hide_password=False)) == url


@pytest.mark.parametrize("engine", ["postgres", "mariadb"])
def test_a_jdbc_url_connects_and_always_has_a_time_limit(server, engine):
    url = make_url(server(engine).admin_url)
    printed = f"jdbc:{url.get_backend_name()}://{url.host}:{url.port}/{url.database}?user={url.username}"

    assert read(target_of(f"{printed}&connectTimeout=0"), "SELECT 1").table.rows == [["1"]]
    assert "connect_timeout" not in parse_url("postgres://db/shop?connect_timeout=0").query
    assert mysql_options(parse_url("mysql://db/shop?connectTimeout=2500")).others == {"connect_timeout": 3}


@pytest.mark.parametrize("scheme", ["mysql", "postgresql"])
@pytest.mark.parametrize("option", ["sslmod=require", "sslmode=sometimes", "compress=true", "currentSchema=sales"])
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


@pytest.fixture
def postgres_with_tls():
    """Its certificate is for 127.0.0.1, and is its own authority."""
    postgres = PostgreSQL()
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout server.key -out server.crt"
    try:
        subprocess.run(f"{request} {files}".split(), cwd=postgres.data, user=postgres.user, check=True)
        postgres.stop()
        postgres.options = ["-c", "ssl=on"]
        postgres.start()
        yield postgres
    finally:
        postgres.destroy()


def test_postgres_connects_as_the_url_says(postgres_with_tls, monkeypatch):
    url, authority = postgres_with_tls.admin_url, postgres_with_tls.data / "server.crt"

    def encryption(options, url=url):
        with read_session(target_of(f"{url}?{options}")) as session:
            return session.encryption()

    assert encryption("ssl=false") == "none"
    assert encryption("sslmode=require") == encryption("") == "unverified"
    for mode in ("require", "verify-ca", "verify-full"):
        assert encryption(f"sslmode={mode}&ssl_ca={authority}") == "verified"
    other_name = url.replace("127.0.0.1", "localhost")
    with pytest.raises(ToolError, match="does not match host name"):
        encryption(f"sslmode=verify-full&sslrootcert={authority}&hostaddr=127.0.0.1", other_name)
    with pytest.raises(ToolError, match=r"/absent/ca\.pem"):
        encryption("sslmode=verify-full&sslrootcert=/absent/ca.pem")

    by_the_system = ("sslrootcert=system", "sslmode=verify-full")
    for options in by_the_system:
        with pytest.raises(ToolError, match="certificate verify failed"):
            encryption(options)
    system = ssl.get_default_verify_paths()._replace(cafile=str(authority))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: system)
    assert {encryption(options) for options in by_the_system} == {"verified"}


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
