"""Redaction of passwords and tokens from displayed and logged text."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

REDACTION_TEXT = "***"
# A password that was not escaped may hold any character, so the last @ ends it.
TEXT_USER_INFO = re.compile(r"(?<=://)([^\s/][^\s]*)(?=@)")
# The second form is a URI with a missing or mistyped scheme.
URI_USER_INFO = re.compile(r"(?<=://)[^/].*(?=@)|^(?!.*://|\w:[\\/])[^/].*:.*(?=@)", re.DOTALL)
# A server's error page may quote the request's headers.
AUTHORIZATION = re.compile(r"(?i)(authorization\W{1,8}(?:basic|bearer) )[\w.~+/=-]+")
SECRET_OPTION = re.compile(r"(?i)([?&;][\w.-]*(?:pass|pwd|token|secret|key|sig)[\w.-]*=)([^&;\s]+)")
SECRET_VARIABLE = re.compile(r"PASSWORD|TOKEN|SECRET")
MIN_SECRET_LENGTH = 3


def redact_uri(uri: str) -> str:
    """Return a URI without its user name, password or secret options."""
    return SECRET_OPTION.sub(rf"\1{REDACTION_TEXT}", URI_USER_INFO.sub(REDACTION_TEXT, uri))


def redact_text(text: str, secrets: frozenset[str] = frozenset()) -> str:
    """Redact the credentials of any URI in `text`, and every occurrence of `secrets`."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", REDACTION_TEXT, text)
    text = AUTHORIZATION.sub(rf"\1{REDACTION_TEXT}", text)
    return SECRET_OPTION.sub(rf"\1{REDACTION_TEXT}", TEXT_USER_INFO.sub(REDACTION_TEXT, text))


def find_secrets(uri: str, environment: Mapping[str, str]) -> frozenset[str]:
    """Return the secrets that an error may quote, including unescaped and split forms."""
    uri_secrets = [*URI_USER_INFO.findall(uri), *(value for _, value in SECRET_OPTION.findall(uri))]
    uri_secrets += map(unquote, tuple(uri_secrets))
    tokens = [token for secret in uri_secrets for token in re.split(r"[:/?#@\s]", secret)]
    variables = [value for name, value in environment.items() if SECRET_VARIABLE.search(name)]
    secrets = [*uri_secrets, *tokens, *variables]
    return frozenset(secret for secret in secrets if len(secret) >= MIN_SECRET_LENGTH)
