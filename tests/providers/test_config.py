import pytest

from orchestra.errors import InputError
from orchestra.providers.config import ProviderConfig, load_providers
from orchestra.providers.factory import build_provider


@pytest.fixture
def file(tmp_path):
    def write(*entries):
        path = tmp_path / "providers.yaml"
        path.write_text("providers:\n" + "".join(f"  - {{{entry}}}\n" for entry in entries))
        return path

    return write


def test_flags_amend_the_file(file):
    path = file("name: a, model: openai/x, api_key_env: A_KEY", "name: b, model: mock, rpm: 60")
    a, b, c = load_providers(path, ["a=ollama/llama3", "c=mock"], timeout_s=5)
    assert (a.model, a.api_key_env, b.rpm, c.is_mock) == ("ollama/llama3", None, 60, True)
    assert {a.timeout_s, b.timeout_s, c.timeout_s} == {5}
    assert load_providers(None) == []


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("rmp: 5", "did you mean 'rpm'"),
        ("rpm: 0", r"providers\[0\].rpm"),
        ("input_usd_per_mtok: -1", "input_usd_per_mtok"),
        ("api_base: 'localhost:8000'", "must be a URL"),
        ("api_base: 'http://me:Secret@localhost'", "must not hold a login"),
        ("api_key_env: gsk_Secret123", "not the key itself"),
        ("api_key: Secret", "api_key_env"),
    ],
)
def test_a_bad_field_is_named_without_showing_a_secret(file, field, message):
    with pytest.raises(InputError, match=message) as caught:
        load_providers(file(f"name: a, model: mock, {field}"))
    assert "Secret" not in str(caught.value)


def test_names_must_differ(file):
    with pytest.raises(InputError, match="more than one provider is named 'a'"):
        load_providers(file("name: a, model: mock", "name: a, model: mock"))


@pytest.mark.parametrize(("models", "timeout_s"), [(["openai/x"], None), (["a="], None), (["a=mock"], -1)])
def test_bad_flags_are_refused(models, timeout_s):
    with pytest.raises(InputError, match=r"--model|--timeout"):
        load_providers(None, models, timeout_s)


def test_missing_prices_come_from_the_list_and_unknown_is_not_free():
    def priced(model, **fields):
        return ProviderConfig(name="a", model=model, **fields).priced()

    listed = priced("openai/gpt-6-luna", input_usd_per_mtok=0)
    assert listed.input_usd_per_mtok == 0 < listed.output_usd_per_mtok
    assert priced("hosted_vllm/gpt-6-luna").cost_usd(1, 1) is None
    assert priced("mock").cost_usd(1, 1) == 0


@pytest.mark.parametrize("value", ["", "two\nlines"])
def test_an_unusable_key_variable_is_named(monkeypatch, value):
    monkeypatch.setenv("A_KEY", value)
    with pytest.raises(InputError, match="A_KEY"):
        build_provider(ProviderConfig(name="a", model="openai/x", api_base="http://127.0.0.1/v1", api_key_env="A_KEY"))
