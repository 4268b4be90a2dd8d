"""What a column's name says that it holds: a secret, or something about a person."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_a-zA-Z]+")
# Each pattern is matched against the name's words in lower case, joined by underscores.
_START, _END = r"(?:^|_)", r"(?:_|$)"
_FORMS = (
    r"(?:_?(?:hash|hashed|digest|salt|salted|enc|encrypted|crypt|crypted|cipher|ciphertext|plain|plaintext|clear|raw"
    r"|value|val|text|txt|string|str|data|blob|bytes|json|hex|base|b|md|sha|bcrypt|argon|pem|key|code|seed|v|old|new"
    r"|prev|previous|current|temp|tmp|backup|history|confirm|confirmation|answer|phrase|content"
    r"|live|test|prod|production|staging|dev|sandbox|primary|secondary))*$"
)
"""What may follow a secret's name, and says only how it is stored."""
_PASSWORD = (
    rf"pass_?(?:words?|phrase|code)|passwr?d|pwd|{_START}(?:pswd?|pword|pw|senha)"
    r"|passwort|kennwort|mot_de_passe|contrase[nñ_]+a|密码"
)
_OF_AN_ACCOUNT = (
    r"user|usr|admin|root|account|login|db|smtp|mail|email|ftp|sftp|ssh|ldap|proxy|api|auth|card|wifi|hashed|encrypted"
    r"|enc|old|new|temp|tmp|plain"
)
_SECRET = re.compile(
    rf"(?:{_PASSWORD}|token|secrets?|credentials?|authentication_string"
    rf"|{_START}(?:tok|tkn|jwt|bearer|creds?|[th]?otp|cvv|cvc)"
    rf"|(?:^|{_START}(?:{_OF_AN_ACCOUNT})_?)(?:pass|pin(?!_?code)|salt)"
    rf"|(?:access|refresh|auth|oauth|api|session|reset)_?tokens|(?:seed|recovery)_?phrase|reset_?hash"
    rf"|(?:{_START}(?:api|app|priv|ssh|auth|hmac|enc)|private|access|signing|encryption|master|session|activation|reset)"
    r"_?keys?"
    rf"|{_START}(?:recovery|backup|reset|verification|mfa|two_?factor|security)_?(?:codes?|answer)){_FORMS}"
)
_PASSWORD_OF = re.compile(rf"(?:{_PASSWORD})_")
_ABOUT_A_SECRET = re.compile(
    r"_(?:at|on|by|date|dt|time|ts|timestamp|id|count|cnt|attempts|tries|failures|errors|type|kind|algo|algorithm|method"
    r"|scheme|format|version|length|len|strength|score|age|days|lifetime|ttl|policy|status|state|flag|expir[a-z]+|exp"
    r"|until|change[ds]?|updated?|modified|created|set|reset|resets|sent|required?|enabled|disabled|locked|protected"
    rf"|valid|login|auth|url|min|max|iterations|rounds){_END}"
)
_A_FACT = re.compile(
    r"^(?:is|has|had|use|uses|needs?|requires?|must|force|allows?|can|show|hide|enable|no|num|count|total|max|min|avg"
    rf"|days|failed){_END}|{_START}(?:per|change|changed|since)_"
)
_SAYS_NOTHING = re.compile(r"key|value|hash|digest|code|data|content")
_NEAR_A_SECRET = re.compile(r"token|secret_|^hash$|_hash$|cookie|signature")
_PERSONAL = re.compile(
    r"e_?mail|phone|address|passport|birth|salary|surname|(?:first|last|middle|full|given|family|maiden|real)_?name"
    r"|post(?:al)?_?code|zip_?code|social_?security|insurance|licen[cs]e_?(?:no|num|plate)|drivers?_?licen[cs]e"
    r"|(?:national|tax|citizen|resident|personal|government|voter|device|advertising)_?(?:id|no|num|code)"
    r"|id_?(?:card|number)|credit_?card|(?:card|account|routing)_?(?:no|num)"
    rf"|{_START}(?:mail|mobile|cell|tel|fax|msisdn|imei|imsi|ssn|sin|nin|nino|nhs|bsn|cpf|dni|nif|pesel|aadhaar|tin|iban"
    rf"|pan|dob|street|addr|zip|ip|latitude|longitude|gender|sex|ethnicity|religion|diagnosis|wage|income){_END}"
)


def words_of(name: str) -> str:
    """`passwordHash2` gives `password_hash`."""
    return "_".join(_WORD.findall(name)).lower()


@lru_cache(maxsize=4096)
def is_secret(table: str, column: str) -> bool:
    """A password, token or key, and not a fact about one, such as `password_changed_at`."""
    words = words_of(column)
    if _SAYS_NOTHING.fullmatch(words):  # As in `api_keys.value`.
        words = f"{words_of(table).removesuffix('s')}_{words}"
    if _A_FACT.search(words):
        return False
    if _SECRET.search(words):
        return True
    # Anything may follow "password", as in `password_admin`. The same is not true of `token_symbol`.
    found = _PASSWORD_OF.search(words)
    return found is not None and not _ABOUT_A_SECRET.search(words, found.end() - 1)


def is_personal(column: str) -> bool:
    return bool(_PERSONAL.search(words_of(column)))


def is_worth_masking(column: str) -> bool:
    """Only a guess, for a person to confirm."""
    words = words_of(column)
    if _A_FACT.search(words):
        return False
    found = _PERSONAL.search(words) or _NEAR_A_SECRET.search(words)
    rest = f"_{words[found.end() :]}" if found else ""
    is_fact = _ABOUT_A_SECRET.search(rest) or re.search("verified|confirmed|opt_|subject|template|^_s$", rest)
    return found is not None and ("birth" in words or not is_fact)
