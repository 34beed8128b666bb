# Offline mocks, so that the cluster runs without a key. docs/providers.md lists the fields.
providers:
  - name: provider-a
    model: mock  # such as openai/gpt-6-luna, with OPENAI_API_KEY in the Secret orchestra-keys
  - name: provider-b
    model: mock
