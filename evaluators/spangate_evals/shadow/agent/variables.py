"""Which variables a candidate gets, from the environment and from a `.env` file alike."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

import wrapt

from spangate_evals.errors import EvalError

# What Python and a provider's client need. Any other variable may be the key to something that can be changed.
_PASSED = re.compile(
    r"""(?x)
    PATH | HOME | LANG | LANGUAGE | LC_\w+ | TZ | (?:DY)?LD_LIBRARY_PATH | SPANGATE_CAPTURE_CONTENT
    | PYTHON(?:PATH|HOME|USERBASE|UTF8|IOENCODING|HASHSEED|WARNINGS|DONTWRITEBYTECODE|PYCACHEPREFIX)
    | SSL_CERT_(?:FILE|DIR) | (?i:(?:https?|all|no)_proxy)
    | (?:ANTHROPIC|ANTHROPIC_FOUNDRY|OPENAI|AZURE_OPENAI)_
        (?:API_KEY|AUTH_TOKEN|AD_TOKEN|BASE_URL|ENDPOINT|RESOURCE|API_VERSION|ORG_ID|PROJECT_ID|CUSTOM_HEADERS)
    """
)


class Variables:
    """In the shadow's process. `names` are those that the user passes."""

    def __init__(self, names: Sequence[str]) -> None:
        if given := [name.partition("=")[0] for name in names if "=" in name]:
            raise EvalError(f"pass {given[0]} by its name alone, and set its value in the environment")
        self.names = names
        passed = {name: value for name, value in os.environ.items() if _is_passed(name, names)}
        # The application's own OpenTelemetry exporters would report a shadow's work as production's.
        self.environment = passed | {"OTEL_SDK_DISABLED": "true"}
        self.in_files: set[str] = set()
        """The names in the `.env` files that the candidate has read."""

    @property
    def withheld_in_files(self) -> list[str]:
        return sorted(name for name in self.in_files if not _is_passed(name, self.names))

    def check(self) -> None:
        """Once the candidate has been imported."""
        if unset := [name for name in self.names if name not in os.environ and name not in self.in_files]:
            raise EvalError(f"the variable {unset[0]} is not set, so the candidate cannot be given it")

    def advice_on(self, error: str) -> str | None:
        """For an error that names a variable which is set here, and was kept from the candidate."""
        # pydantic's settings name a variable as its field, in lower case.
        words = {word.upper() if "_" in word else word for word in re.findall(r"\w\w+", error)}
        withheld = sorted(words & {*os.environ.keys() - self.environment.keys(), *self.withheld_in_files})
        options = " ".join(f"--env {name}" for name in withheld)
        return f"a candidate sees only the variables that are passed by name, so give {options}" if withheld else None


class DotEnv:
    """In the candidate's process. python-dotenv is what `load_dotenv` and pydantic's settings read such files with."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self.seen: set[str] = set()
        self.named: dict[str, str | None] = {}
        """What the files gave for the names that the user passes."""

    def install(self) -> None:
        wrapt.register_post_import_hook(
            lambda module: wrapt.wrap_function_wrapper(module.DotEnv, "dict", self._passed), "dotenv.main"
        )

    def _passed(self, read: Callable[..., Any], _: object, args: Any, kwargs: Any) -> dict[str, str | None]:
        values = read(*args, **kwargs)
        self.seen.update(values)
        self.named |= {name: value for name, value in values.items() if name in self._names}
        return {name: value for name, value in values.items() if _is_passed(name, self._names)}


def _is_passed(name: str, names: Collection[str]) -> bool:
    return name in names or bool(_PASSED.fullmatch(name))
