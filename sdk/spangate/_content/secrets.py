"""Finding API keys, tokens and private keys in text."""

import os
import re
import string

REDACTED = "[REDACTED]"

# A word starts after a non-word character, or after an escape such as \n in JSON that is nested in a string.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_SECRET_NAME = (
    r"(?:api[_-]?key|access[_-]?key|account[_-]?key|secret[_-]?key|private[_-]?key|secret|password|passwd|passphrase"
    r"|(?:access|refresh|auth|id|session|api|bearer|bot|security)[_-]?token)"
)
_NAME_IN_TEXT = rf"(?:{_SECRET_NAME}|api key|(?-i:[A-Z]_KEY))"
# Between a name and its value: closing quotes or brackets, a type annotation, and the sign.
_SIGN = r"""\\*["']?\]?(?:: ?\w{1,12} ?(?==))?[ \t]{0,24}[:=][ \t]{0,24}"""
_ASSIGNED = rf"""{_SIGN}\\*["']?"""
# With a digit in it: prose and code ("password: required", "token = get_token") have none.
_RANDOM = r"(?=[\w+/.~=-]{0,40}\d)[\w+/.~=-]"

_WORD = r"""[^\s"'\\&,;()\[\]}]"""
_NAMES = ["key", "secret", "passw", "passphrase", "token"]

# Each rule is (hints, pattern). Searching for a literal is many times faster than matching, so a pattern runs
# only on text that holds one of its hints, in any case. A first group, where there is one, is context to keep.
_RULES = (
    (
        ["private key"],
        r"-----BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:(?!-----)(?s:.)){0,16384}-----END [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----|[\w\s+/=\\:,-]*)",
    ),
    (["sk-"], _START + r"sk-(?:(?:ant|proj|or|svcacct|admin)-|(?=[\w-]{0,40}(?:\d|[A-Z]|[a-z]{20})))[\w-]{16,}"),
    (["k_live_", "k_test_", "whsec_"], _START + r"(?:[sr]k_(?:live|test)|whsec)_\w{16,}"),
    (["akia", "asia"], _START + r"(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])"),
    (["aiza", "ya29."], _START + r"(?:AIza[\w-]{30,}|ya29\.[\w.-]{20,})"),
    (["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], _START + r"(?:gh[pousr]|github_pat)_\w{20,}"),
    (["glpat-", "pypi-", "xox", "xapp-"], _START + r"(?:glpat-|pypi-Ag|xox[abeoprs]-|xapp-)[\w-]{10,}"),
    (["hf_", "gsk_", "npm_", "xai-", "pplx-"], _START + r"(?:hf_|gsk_|npm_|xai-|pplx-)[A-Za-z0-9]{28,}"),
    (["sg."], _START + r"SG\.[\w-]{20,}\.[\w-]{20,}"),
    (["hooks.slack.com"], r"(hooks\.slack\.com/services/)[\w/]{20,}"),
    (["eyj"], r"(?:(?<![\w-])|(?<=\\[nrt]))eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"),
    (["bearer "], rf"(?i)(bearer +)(?:{_RANDOM}{{12,}}|[\w+/.~=-]{{24,}})"),
    (["authorization"], rf"(?i)(authorization{_ASSIGNED}(?:basic|token|bearer) +)[\w+/.~=-]{{8,}}"),
    (["authorization"], rf"(?i)(authorization{_ASSIGNED}){_RANDOM}{{16,}}"),
    (["cookie"], rf"""(?i)(cookie{_ASSIGNED})[\w.-]{{1,64}}=[^"'\\\r\n]{{8,}}"""),
    (["://"], r"(://[^\s/:@\"]{0,64}:)(?!\d+[?#])[^\s/@\"]{1,256}(?=@)"),
    (_NAMES, rf"""(?i)({_NAME_IN_TEXT}{_SIGN}\\*["'])[^"'\\\n]{{4,512}}(?=\\*["'])"""),
    # Unquoted: a word with digits, and not one such as "10-minute"; or any word in a line of a `.env` file.
    (_NAMES, rf"""(?i)({_NAME_IN_TEXT}{_ASSIGNED})(?!\d+-[a-z]+\b)(?={_WORD}{{0,40}}\d){_WORD}{{6,}}"""),
    (_NAMES, rf"""([A-Z_](?:KEY|SECRET|PASSWORD|TOKEN)=)(?![$<{{]){_WORD}{{8,}}"""),
    (["--"], rf"(?i)(--[a-z-]{{0,24}}(?:key|secret|password|token) ){_RANDOM}{{8,}}"),
    (["token"], rf"(?i)((?<!page_)(?<!page)(?<!next_)(?<!next)token{_ASSIGNED}){_RANDOM}{{20,}}"),
)
_SECRET_FIELD = re.compile(rf"(?i)(?:{_SECRET_NAME}|^(?:proxy[_-]|set[_-])?(?:authorization|cookie))$")
_TOKEN_FIELD = re.compile(r"(?i)(?<!page_)(?<!page)(?<!next_)(?<!next)token$")
_KEY_START = re.compile(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY")
_SECRET_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)$")
_LOOKS_RANDOM = re.compile(rf"{_RANDOM}{{16,}}")

# A name only matters where a value follows it, which keeps prose about keys and tokens off the slow path.
_NAME_HINTS = {
    **{
        hint: re.compile(rf"""{hint}[a-z]{{0,4}}\\*["']?\]?(?:\s|\\[nt]){{0,24}}[:=]""") for hint in (*_NAMES, "cookie")
    },
    "--": re.compile(r"--[a-z-]{0,24}(?:key|secret|password|token) "),
}
_HINTS = {hint for hints, _ in _RULES for hint in hints} | _NAME_HINTS.keys()
# One character is found many times faster still, so a hint is looked for only where its rarest is present.
_RAREST_FIRST = "_zjx-/kvbw.p" + string.ascii_lowercase
_HINTS_BY_CHARACTER: dict[str, list[str]] = {}
for _hint in _HINTS:
    _HINTS_BY_CHARACTER.setdefault(next(filter(_hint.__contains__, _RAREST_FIRST)), []).append(_hint)


class Secrets:
    """Well-known formats, values assigned to secret names, and the secrets in this process's environment."""

    def __init__(self, token: str | None) -> None:
        known = {
            value
            for name, value in os.environ.items()
            if _SECRET_VARIABLE.search(name) and _LOOKS_RANDOM.fullmatch(value) and not value.startswith("/")
        }
        if token and len(token) >= 8:
            known.add(token)
        self._known = sorted(known, key=len, reverse=True)

    def suspect(self, text: str) -> bool:
        """False when `text`, which may be a whole JSON document, surely holds no secret."""
        return bool(_hints_in(text)) or any(secret in text for secret in self._known)

    def redact(self, text: str) -> str:
        for secret in self._known:
            text = text.replace(secret, REDACTED)
        if found := _hints_in(text):
            for hints, pattern in _RULES:
                if not found.isdisjoint(hints):
                    text = re.sub(pattern, _replacement, text)
        return text


def is_secret_field(name: str, value: object) -> bool:
    """Whether a field's name gives its value away, as in `{"password": ...}`."""
    if isinstance(value, list):
        return any(is_secret_field(name, item) for item in value)
    if type(value) not in (str, int) or value == "":
        return False
    return bool(_SECRET_FIELD.search(name) or (_TOKEN_FIELD.search(name) and _LOOKS_RANDOM.fullmatch(str(value))))


def is_key_in_lines(items: list[object]) -> bool:
    """Whether a list holds a private key a line at a time, so that no one string is the whole of it."""
    return any(isinstance(item, str) and len(item) < 64 and _KEY_START.search(item) for item in items)


def _hints_in(text: str) -> set[str]:
    lower = text.lower()
    return {
        hint
        for character, hints in _HINTS_BY_CHARACTER.items()
        if character in lower
        for hint in hints
        if hint in lower and (hint not in _NAME_HINTS or _NAME_HINTS[hint].search(lower))
    }


def _replacement(match: re.Match[str]) -> str:
    kept = match[1] if match.lastindex else ""
    # A bare number in JSON, such as a PIN, must become a string for the document to stay valid.
    return f'{kept}"{REDACTED}"' if kept.rstrip().endswith('":') else kept + REDACTED
