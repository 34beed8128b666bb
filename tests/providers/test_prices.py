import json
from importlib.metadata import distribution

from orchestra.providers.prices import listed_entry


def test_an_entry_that_is_read_alone_is_the_one_in_litellms_list():
    path = distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json")
    listing = json.loads(path.read_text("utf-8"))
    models = [name for name in listing if ":" not in name and name.count("/") < 2][::150]

    assert [listed_entry(model) for model in models] == [listing[model] for model in models]
    assert listed_entry("openai/gpt-4o") == listing["gpt-4o"]
    assert listed_entry("groq/gpt-4o") == listed_entry("gpt-4.") == listed_entry("openai/metadata") == {}
