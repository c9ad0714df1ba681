import time

import pytest

from handrail.base.text import mask, with_secrets
from handrail.tools.env_files import values_in

RANDOM = "Zq7fake4Kx9Lm2Vb8Nw3"


def masked(text, env=None):
    secrets, settings = values_in(env or text)
    return mask(text, with_secrets({}, ((it.name, it.to_mask(settings)) for it in secrets)))


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        (f"STRIPE={RANDOM}", "STRIPE=[secret:STRIPE]"),
        ("OPENAI=sk-fake-abcdefghijkl", "OPENAI=[secret:OPENAI]"),
        ("export SECRET_KEY_BASE = 'not so random' # why", "export SECRET_KEY_BASE = '[secret:SECRET_KEY_BASE]' # why"),
        ('DB_PASSWORD="abc"\r\n', 'DB_PASSWORD="[secret:DB_PASSWORD]"\r\n'),
        ("PIN=1234", "PIN=[secret:PIN]"),
        (r'TOKEN="fake\"quoted\\1"', 'TOKEN="[secret:TOKEN]"'),
        ('TOKEN="never-closed-1', 'TOKEN="[secret:TOKEN]'),
        ('A="open\nKEY="fake-key-1"', 'A="open\nKEY="[secret:KEY]"'),
        ("# OLD_KEY=fake-old-key-1\nA=b", "# OLD_KEY=[secret:OLD_KEY]\nA=b"),
        ("# note\n\nKEY=fake-one-1\nKEY=fake-two-2", "# note\n\nKEY=[secret:KEY]\nKEY=[secret:KEY.2]"),
        ("URL=redis://:pw@cache:6379", "URL=redis://:[secret:URL_PASSWORD]@cache:6379"),
        ("URL=mysql://me:fake/p4ss@db/x", "URL=mysql://me:[secret:URL_PASSWORD]@db/x"),
        ("URL=mysql://me:f@ke-p4ss@db/x", "URL=mysql://me:[secret:URL_PASSWORD]@db/x"),
        ("URL=https://x.test/v1?a=b&api_key=fake-key-1", "URL=https://x.test/v1?a=b&api_key=[secret:URL_API_KEY]"),
        (f"DSN=https://{RANDOM}@x.test/7", "DSN=https://[secret:DSN_TOKEN]@x.test/7"),
        ("SLACK_WEBHOOK_URL=https://x.test/T0/B0/fake", "SLACK_WEBHOOK_URL=[secret:SLACK_WEBHOOK_URL]"),
        ("SQL=Server=db;Password=fake-pw-1;", "SQL=Server=db;Password=[secret:SQL_PASSWORD];"),
        (f'KEY="-----BEGIN\n{RANDOM}\n-----END"', 'KEY="-----BEGIN\n[secret:KEY.line1]\n-----END"'),
        (rf'KEY="-----BEGIN\n{RANDOM}\n-----END"', 'KEY="[secret:KEY]"'),
    ],
)
def test_what_is_masked(line, shown):
    assert masked(line) == shown


@pytest.mark.parametrize(
    "line",
    """
    DEBUG=true NODE_ENV=development PORT=3000 API_KEY= MAX_TOKENS=4096 AUTH_ENABLED=true USE_AUTH=false
    MODEL=claude-sonnet-4-5-20250929 AUTH_URL=http://localhost:3000/auth JWT_ALGORITHM=HS256 SORT_KEY=user_session_id
    GOOGLE_APPLICATION_CREDENTIALS=./keys/account.json TOKEN_HEADER=Authorization API_KEY=your-api-key-here
    DB_PASSWORD=${OTHER} DB_URL=postgres://app:${PASSWORD}@db/x KEYBOARD=international AUTHOR=documentation-team
    PROJECT_ID=a1b2c3d4e5f6a7b8c9 REGISTRY=https://x.test:8443/@scope/name
    """.split(),  # noqa: SIM905
)
def test_what_is_no_secret(line):
    assert values_in(line).secrets == []


def test_a_password_that_is_a_word_is_masked_only_in_its_place():
    env = "DB_PASSWORD=postgres\nURL=postgres://postgres:postgres@db"
    assert masked(env) == "DB_PASSWORD=[secret:DB_PASSWORD]\nURL=postgres://postgres:[secret:URL_PASSWORD]@db"
    assert masked("image: postgres", env) == "image: postgres"


@pytest.mark.parametrize(
    ("env", "value"),
    [
        ("DB_PASSWORD=inventory_app\nDB=inventory_app", "inventory_app"),
        ("URL=postgres://inventory_app:inventory_app@db/x", "inventory_app"),
        ("URL=postgres://me:inventory_app@db:5432/inventory_app?a=b", "inventory_app"),
        ("AUTH_MIDDLEWARE=app.middleware.auth", "app.middleware.auth"),
        ("AUTH_CLASS=app.v2.OAuth2Backend", "app.v2.OAuth2Backend"),
        ("AUTH_REALM=acme-production-2", "acme-production-2"),
    ],
)
def test_an_ordinary_name_is_masked_only_in_its_place(env, value):
    assert masked(f"import {value}", env) == f"import {value}" and masked(env).count("[secret:") == 1


@pytest.mark.parametrize(
    "env",
    [
        "AUTH_SECRET=correct-horse-battery",
        "AUTH_PASSWORD=correct-horse-battery",
        "BASIC_AUTH=admin:correct-horse",
        "AUTH_VALUE=xKqPzLmWnRtYvBcD",
        f"AUTH_VALUE={RANDOM}",
        f"COPY={RANDOM}\nKEY={RANDOM}",
        f"URL=https://{RANDOM}:basic@x.test\nKEY={RANDOM}",
        "URL=https://x.test/fake-key-in-path\nKEY=fake-key-in-path",
    ],
)
def test_a_credential_is_still_masked_everywhere(env):
    assert masked(env.rpartition("=")[2], env).startswith("[secret:")


def test_the_value_that_a_program_would_print_is_masked_too():
    env = 'URL=amqp://me:fake%21pass1@mq\nKEY="fake-line-1\\nfake-line-2"'
    assert "fake" not in masked("fake!pass1 fake-line-1\r\nfake-line-2", env)


@pytest.mark.parametrize("piece", ["a", "://:", "://:a@", "a/", "1a", " ", "\n", '"', "#", "KEY=x\n", "_KEY", "&a="])
def test_odd_files_take_little_time(piece):
    began = time.process_time()
    for start in ("", "KEY=", "URL=x://", "AUTH="):
        values_in(start + piece * (50_000 // len(piece)))
    assert time.process_time() - began < 3
