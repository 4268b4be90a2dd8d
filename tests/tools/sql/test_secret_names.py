"""Columns that are masked for their names."""

import json

import pytest

from foureyes_tools import Drifted, ToolError
from foureyes_tools.preview import MASKED
from foureyes_tools.sql import reading
from foureyes_tools.sql.column_names import is_secret, is_worth_masking
from tests.tools.sql.batches.support import Run
from tests.tools.sql.changes.conftest import empty, engine, reused  # noqa: F401
from tests.tools.sql.changes.support import Database
from tests.tools.sql.changes.triggers import trigger

SECRETS = """
password Password PASSWORD password_hash passwordHash PasswordHash passwordhash hashed_password encrypted_password
password_digest password_salt password2 password_admin old_password userPassword user_pass db_pass pass pass_hash passwd
pwd pwd_hash usr_pwd userpwd pw pw_hash pwhash pswd passphrase pass_phrase passcode 密码 salt pin pin_hash card_pin
token api_token accessToken refreshtoken token_hash reset_password_token remember_token tokenValue auth_tkn jwt
access_tokens secret client_secret clientSecret otp_secret secret_key SecretAccessKey secrets totp api_key apiKey APIKey
apikey private_key privkey signing_key session_key user_activation_key credentials db_creds recovery_codes cvv
authentication_string user_token_sha256 API_KEY_LIVE stripe_secret_test bot_token_prod accessTokenSecondary
secret_answer secret_phrase seed_phrase password_reset_hash kennwort contraseña mot_de_passe
"""
OTHERS = """
token_count tokenCount tokens total_tokens max_tokens input_tokens token_type token_id token_symbol token_expires_at
tokenizer price_per_token password_changed_at passwordChangedAt password_updated password_expires password_policy
password_reset_sent_at password_last_set failed_password_attempts has_password is_secret must_change_password
last_password_change passwordless secretary secret_id secret_santa passenger passport passed pass_rate boarding_pass
compass bypass pinned pin_code spin public_key key sort_key primary_key api_key_id value hash id name power pwm basalt
"""
USERS = """
CREATE TABLE users (
    id INT PRIMARY KEY, name VARCHAR(20) NOT NULL, passwordHash VARCHAR(40) UNIQUE, token_count INT, secret BOOLEAN
);
CREATE TABLE sessions (
    token VARCHAR(40) PRIMARY KEY, user_id INT, hits INT, FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE trail (id SERIAL_KEY, was VARCHAR(40));
INSERT INTO users VALUES (1, 'Ann', 'canary-1', 7, TRUE), (2, 'Wei', 'canary-2', 8, FALSE);
INSERT INTO sessions VALUES ('canary-3', 1, 0), ('canary-4', 1, 0);
"""


def test_names_of_secrets_are_told_from_names_about_them():
    assert [name for name in SECRETS.split() if not is_secret("t", name)] == []
    assert [name for name in OTHERS.split() if is_secret("t", name)] == []
    assert is_secret("api_keys", "key")
    assert is_secret("AccessToken", "value")
    assert is_secret("credentials", "data")
    assert not is_secret("settings", "value")


def test_personal_names_are_worth_masking_and_facts_about_them_are_not():
    worth = ["email", "billingEmail", "phone_number", "date_of_birth", "birth_date", "ssn", "last_login_ip", "iban"]
    others = ["email_verified", "email_sent_at", "address_id", "has_phone", "description", "ship", "token_count"]
    assert [name for name in [*worth, *others] if is_worth_masking(name)] == worth


def test_a_secret_is_on_no_card_and_in_no_error_and_undo_restores_it(empty):  # noqa: F811
    copying = trigger(
        empty.engine, "copying", "AFTER UPDATE ON users", "INSERT INTO trail (was) VALUES (OLD.passwordHash);"
    )
    shop = empty.create(USERS + copying).having(secret="the bot's")
    before, seen = shop.snapshot(["users", "sessions"]), []

    for sql in (
        "DELETE FROM users WHERE id = 1; SELECT * FROM users",
        "UPDATE users SET passwordHash = 'new' WHERE id = 1",
        "UPDATE sessions SET hits = 1",
    ):
        applied = shop.change(sql)
        seen += [applied.preview, shop.outcome, shop.preview_undo(applied)]
        seen.append(shop.undo(applied))
        assert shop.snapshot(["users", "sessions"]) == before
        assert applied.preview.plan["salt"].startswith("secret:")
    for sql in (
        "UPDATE users SET name = NULL WHERE id = 1",
        "INSERT INTO users (id, name, passwordHash) SELECT 3, name, passwordHash FROM users WHERE id = 1",
    ):
        with pytest.raises(ToolError) as refused:
            shop.change(sql)
        seen.append(refused.value)
    stale = shop.preview("DELETE FROM sessions")
    shop.run("UPDATE sessions SET token = 'canary-5' WHERE token = 'canary-4'")
    with pytest.raises(Drifted) as drift:
        shop.apply(stale)
    run = Run(shop, "UPDATE sessions SET hits = 2")
    seen += [drift.value, run.shown, run.finish(), run.undo().finish()]

    assert "canary" not in repr(seen)
    assert shop.value("SELECT sum(hits) FROM sessions") == 0
    deleted = {name.lower(): cell for name, cell in seen[0].changes[0].rows[0].before.items()}
    assert (deleted["name"], deleted["passwordhash"], deleted["token_count"]) == ("Ann", MASKED, "7")
    assert deleted["secret"] != MASKED


def test_a_schema_change_that_fails_on_a_secret_does_not_quote_it(empty):  # noqa: F811
    shop = empty.create("CREATE TABLE logins (pwd VARCHAR(20)); INSERT INTO logins VALUES ('canary'), ('canary');")
    retyping = {"sqlite": [], "postgres": ["ALTER pwd TYPE int USING pwd::int"]}.get(empty.engine, ["MODIFY pwd INT"])

    for sql in ("CREATE UNIQUE INDEX once ON logins (pwd)", *(f"ALTER TABLE logins {each}" for each in retyping)):
        with pytest.raises(ToolError) as refused:
            shop.change(sql)
        assert "answered" in str(refused.value) and "canary" not in str(refused.value)


def test_a_read_masks_by_name_and_refuses_nothing(new_database):
    shop = Database("sqlite", new_database("sqlite")).create(USERS)

    def first(sql, database=shop):
        return list(reading.read(database.target, sql).table.rows[0])

    assert first("SELECT id, passwordHash, token_count FROM users") == ["1", MASKED, "7"]
    assert first("SELECT * FROM sessions ORDER BY token") == [MASKED, "1", "0"]
    assert first("SELECT upper(token), *, substr(token, 1, 9) FROM sessions") == [MASKED, MASKED, "1", "0", MASKED]
    assert first("WITH s AS (SELECT token AS t FROM sessions) SELECT * FROM (SELECT t AS u FROM s)") == [MASKED]
    assert first("WITH s (a, b) AS (SELECT hits, token FROM sessions) SELECT * FROM s") == ["0", MASKED]
    assert first("SELECT * FROM (SELECT name FROM users UNION SELECT token FROM sessions)") == [MASKED]
    assert first("SELECT name FROM users UNION SELECT token FROM sessions") == [MASKED]
    assert first("SELECT count(token), count(*) AS token, min(token IS NULL) FROM sessions") == ["2", "2", "0"]
    assert first("SELECT id FROM users WHERE passwordHash LIKE '%2'") == ["2"]

    safe = shop.having(unmasked=["Sessions.Token"])
    assert first("SELECT token FROM sessions ORDER BY 1", safe) == ["canary-3"]
    assert "canary-3" in json.dumps(safe.preview("DELETE FROM users").to_json())
    assert "canary-1" not in json.dumps(safe.preview("DELETE FROM users").to_json())
    shop.run("CREATE TABLE invites (token TEXT)", "INSERT INTO invites VALUES ('canary-6')")
    assert first("SELECT s.token, i.token FROM sessions s, invites i ORDER BY 1", safe) == ["canary-3", MASKED]
    listed_twice = shop.having(masked=["sessions.token"], unmasked=["sessions.token"])
    assert first("SELECT token FROM sessions", listed_twice) == [MASKED]
