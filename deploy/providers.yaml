# Offline mocks, so that the stack runs without a key. docs/providers.md lists the fields.
providers:
  - name: provider-a
    model: mock  # such as openai/gpt-6-luna, with OPENAI_API_KEY in .env
  - name: provider-b
    model: mock  # such as anthropic/claude-haiku-5-5, with ANTHROPIC_API_KEY in .env
