"""The providers file, and the `--model NAME=MODEL` flags that amend it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, field_validator, model_validator

from orchestra.errors import InputError
from orchestra.providers.logins import Command, Headers, OAuth
from orchestra.providers.params import check_params, digest_of
from orchestra.providers.prices import listed_entry, listed_terms
from orchestra.providers.room import PLAIN_ROOM
from orchestra.providers.secrecy import VARIABLE_NAME
from orchestra.providers.tariff import Tariff, Usage, cost_usd, flat_tariff, halved, listed_tariff, repriced
from orchestra.providers.vendors import Vendor, vendor_of
from orchestra.schemas.config_files import read_document


class ProviderConfig(BaseModel):
    """One provider: its model, endpoint, limits and prices. It names the variable that holds a key, never the key.

    Where `max_tokens` or `timeout_s` is None, room.py chooses it for each call.
    """

    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
    )

    name: str = Field(min_length=1, max_length=100)
    model: str = Field(min_length=1)
    base_model: str | None = Field(default=None, min_length=1)  # the listed model behind a deployment's name
    api_base: str | None = None
    api_key_env: str | None = None
    oauth: OAuth | None = None
    token_command: Command | None = None
    headers: Headers = {}
    params: dict[str, JsonValue] = {}
    rpm: float | None = Field(default=None, gt=0)
    tpm: float | None = Field(default=None, gt=0)
    input_tpm: float | None = Field(default=None, gt=0)
    output_tpm: float | None = Field(default=None, gt=0)
    max_concurrency: int | None = Field(default=None, gt=0)
    timeout_s: float | None = Field(default=None, gt=0, le=86_400)
    max_tokens: int | None = Field(default=None, gt=0)
    input_usd_per_mtok: float | None = Field(default=None, ge=0)
    output_usd_per_mtok: float | None = Field(default=None, ge=0)
    cache_read_usd_per_mtok: float | None = Field(default=None, ge=0)
    cache_write_usd_per_mtok: float | None = Field(default=None, ge=0)
    context_window: int | None = Field(default=None, gt=0)
    id_enum: bool = False
    batch_api: bool | None = None  # None leaves it to the vendor
    power_watts: float | None = Field(default=None, gt=0, le=1e6)
    joules_per_token: float | None = Field(default=None, gt=0, le=1e4)

    @field_validator("api_base")
    @classmethod
    def _is_plain_url(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("must be a URL such as http://127.0.0.1:8000/v1")
            if parts.username or parts.password:
                raise ValueError("must not hold a login; name the key's variable in api_key_env")
        return url

    @field_validator("params")
    @classmethod
    def _are_the_users_to_set(cls, params: dict[str, JsonValue]) -> dict[str, JsonValue]:
        check_params(params)
        return params

    @field_validator("api_key_env")
    @classmethod
    def _is_variable_name(cls, name: str | None) -> str | None:
        if name is not None and not VARIABLE_NAME.fullmatch(name):
            raise ValueError("must be the name of an environment variable, such as OPENAI_API_KEY, not the key itself")
        return name

    @model_validator(mode="after")
    def _has_one_login(self) -> Self:
        if sum(map(bool, (self.api_key_env, self.oauth, self.token_command))) > 1:
            raise ValueError("set only one of api_key_env, oauth and token_command")
        if self.uses_tokens and "authorization" in map(str.lower, self.headers):
            raise ValueError("the token goes in the Authorization header, so headers must not set it")
        return self

    @model_validator(mode="after")
    def _leaves_room_for_a_prompt(self) -> Self:
        reply = self.max_tokens or PLAIN_ROOM
        if self.context_window is not None and self.context_window <= reply:
            raise ValueError(f"context_window holds both prompt and reply, so it must pass max_tokens ({reply})")
        return self

    @model_validator(mode="after")
    def _speaks_a_batch_protocol(self) -> Self:
        if self.batch_api and not self.batch_protocol:
            raise ValueError("batch_api is only for openai/... and anthropic/... models")
        return self

    @property
    def batch_protocol(self) -> str | None:
        """Whose batch API it has, if any. An endpoint other than the vendor's own has one only if it is marked so."""
        protocol = "openai" if self.model.startswith("openai/") else vendor_of(self.model).name
        if protocol not in ("openai", "anthropic"):
            return None
        is_vendors_own = vendor_of("openai/", self.api_base).name == protocol if self.api_base else True
        return protocol if (is_vendors_own if self.batch_api is None else self.batch_api) else None

    @property
    def is_mock(self) -> bool:
        return self.model == "mock"

    @property
    def uses_tokens(self) -> bool:
        return bool(self.oauth or self.token_command)

    @property
    def params_digest(self) -> str:
        """Of the settings that change a reply."""
        return digest_of(self.params | {"id_enum": True} if self.id_enum else self.params)

    @property
    def listed_model(self) -> str:
        """The name under which its prices and abilities are looked up."""
        return self.base_model or self.model

    @property
    def vendor(self) -> Vendor:
        return vendor_of(self.model, self.api_base, self.base_model)

    @property
    def num_ctx(self) -> int | None:
        """The window that each call asks for, where the protocol can."""
        default = vendor_of(self.model).default_window
        if default is None:
            return None
        named = self.params.get("num_ctx")
        if isinstance(named, int) and named > 0:
            return named
        return self.context_window or max(default, 2 * (self.max_tokens or 0))

    @property
    def thinks(self) -> bool:
        """Whether LiteLLM lists it as a reasoning model."""
        return not self.is_mock and bool(listed_terms(self.listed_model).get("thinks"))

    @property
    def max_output_tokens(self) -> int | None:
        return None if self.is_mock else int(listed_terms(self.listed_model).get("max_output_tokens", 0)) or None

    @property
    def tariff(self) -> Tariff:
        """Its own prices, and the others in the proportions of LiteLLM's list."""
        if self.is_mock:
            return flat_tariff(0, 0, 1)
        own = self._own_prices
        listed = listed_tariff(listed_entry(self.listed_model), self.params)
        return repriced(listed or flat_tariff(own["input"], own["output"], self.vendor.cache_write_factor), own)

    @property
    def batch_tariff(self) -> Tariff:
        """For calls through its batch API: as LiteLLM lists them, unless it has prices of its own; else half."""
        entry = listed_entry(self.listed_model)
        if "input_cost_per_token_batches" in entry and all(price is None for price in self._own_prices.values()):
            return listed_tariff(entry, self.params | {"service_tier": "batches"})
        return halved(self.tariff)

    @property
    def _own_prices(self) -> dict[str, float | None]:
        kinds = ("input", "output", "cache_read", "cache_write")
        return {kind: getattr(self, f"{kind}_usd_per_mtok") for kind in kinds}

    def cost_usd(self, input_tokens: int, output_tokens: int, *parts: int) -> float | None:
        """What a call costs, given the fields of its Usage; None when the model is unpriced."""
        tariff = self.tariff
        return cost_usd(tariff, Usage(input_tokens, output_tokens, *parts)) if tariff else None

    def priced(self) -> ProviderConfig:
        """This provider, with the prices and the window that it omits taken from LiteLLM's list."""
        if self.is_mock:
            return self
        listed: dict[str, float | None] = {}
        if None in (self.input_usd_per_mtok, self.output_usd_per_mtok) and (tariff := self.tariff):
            listed = {"input_usd_per_mtok": tariff[0].input, "output_usd_per_mtok": tariff[0].output}
        if self.num_ctx:
            listed["context_window"] = self.num_ctx
        elif not (self.context_window or self.api_base):  # another endpoint may serve a model with a smaller window
            listed["context_window"] = listed_terms(self.listed_model).get("context_window")
        return self.model_copy(update=listed)


class _ProvidersFile(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    providers: list[ProviderConfig] = Field(min_length=1)

    @field_validator("providers")
    @classmethod
    def _names_differ(cls, providers: list[ProviderConfig]) -> list[ProviderConfig]:
        repeated = [name for name, count in Counter(config.name for config in providers).items() if count > 1]
        if repeated:
            raise ValueError(f"more than one provider is named {', '.join(map(repr, repeated))}")
        return providers


def load_providers(
    path: str | Path | None, models: Sequence[str] = (), timeout_s: float | None = None
) -> list[ProviderConfig]:
    """The providers of a file and of `NAME=MODEL` flags; a flag replaces the file's entry of that name."""
    listed = read_document(Path(path), _ProvidersFile).providers if path else []
    configs = {config.name: config for config in listed}
    for flag in models:
        name, _, model = (part.strip() for part in flag.partition("="))
        if not name or not model:
            raise InputError(f"--model takes NAME=MODEL, such as provider-a=openai/gpt-6-luna, not {flag!r}")
        # Another model may be another vendor's: the old entry's endpoint, key and prices must not follow it.
        if name not in configs or configs[name].model != model:
            configs[name] = _from_flag("--model", {"name": name, "model": model})
    if timeout_s is None:
        return list(configs.values())
    return [_from_flag("--timeout", config.model_dump() | {"timeout_s": timeout_s}) for config in configs.values()]


def _from_flag(flag: str, fields: dict[str, Any]) -> ProviderConfig:
    try:
        return ProviderConfig(**fields)
    except ValidationError as error:
        raise InputError(f"{flag}: {error.errors()[0]['msg']}") from None
