"""What gets a call past a gateway: its headers, its token and the certificates to trust."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from orchestra.providers.config import ProviderConfig
from orchestra.providers.failures import ProviderError
from orchestra.providers.secrecy import REFERENCE, hiding, secret_in
from orchestra.providers.tokens import Token, Tokens, granted, printed
from orchestra.providers.wire import trust_store, trusting

T = TypeVar("T")
Send = Callable[[dict[str, str], str | None], T]  # given the headers to add, and the token among them


class Access:
    """Raises InputError if a variable that the provider names is not set. No token is fetched before a call."""

    def __init__(self, config: ProviderConfig, *, own_store: bool = False) -> None:
        self._store = None if own_store else trust_store()
        self.secrets: list[str] = []
        self._provider = config.name
        self._headers = {name.title(): self._filled(name, value) for name, value in config.headers.items()}
        self._tokens = None
        if config.oauth:
            secret = secret_in(config.oauth.client_secret_env, config.name, "its OAuth client secret")
            self._tokens = Tokens(partial(granted, config.oauth, secret))
        elif config.token_command:
            self._tokens = Tokens(partial(printed, config.token_command))

    def call(self, send: Send[T]) -> T:
        """Make the call, and once more with a new token after a 401, which is never billed."""
        if not self._tokens:
            return self._attempt(send, None)
        token = self._tokens.current()
        try:
            return self._attempt(send, token)
        except ProviderError as error:
            if error.maybe_billed or not error.detail.startswith("HTTP 401"):
                raise
        token = self._tokens.current(rejected=token)
        try:
            return self._attempt(send, token)
        except ProviderError as error:
            if error.kind == "bad_key":
                raise ProviderError("no_token", f"{error.detail} for a new one: check its scope and roles") from None
            raise

    def _attempt(self, send: Send[T], token: Token | None) -> T:
        bearer = {"Authorization": f"Bearer {token.value}"} if token else {}
        with hiding([*self.secrets, token.value if token else ""]), trusting(self._store):
            return send(self._headers | bearer, token.value if token else None)

    def _filled(self, header: str, value: str) -> str:
        found = {name: secret_in(name, self._provider, f"its {header} header") for name in REFERENCE.findall(value)}
        self.secrets += found.values()
        return REFERENCE.sub(lambda reference: found[reference[1]], value)
