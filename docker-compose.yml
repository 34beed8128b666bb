# docs/operations.md explains this file. Passwords and keys come from .env.
name: orchestra

x-environment: &environment
  ORCHESTRA_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env, in letters and digits}@redis:6379/0
  ORCHESTRA_LOG_JSON: ${ORCHESTRA_LOG_JSON:-}

# For a company's proxy and certificates: docs/gateways.md.
x-network: &network
  HTTPS_PROXY:
  HTTP_PROXY:
  ALL_PROXY:
  NO_PROXY:
  https_proxy:
  http_proxy:
  no_proxy:
  SSL_CERT_FILE: ${CA_FILE:+/etc/company/ca.pem}

x-providers: &providers ./deploy/providers.yaml:/etc/orchestra/providers.yaml:ro

x-models: &models models:/home/orchestra/.cache/huggingface  # the embedder is downloaded once for all

x-checks: &checks
  interval: 15s
  timeout: 10s
  retries: 3
  start_period: 60s

x-logging: &logging
  driver: local  # rotates its files, which the default driver does not

x-orchestra: &orchestra
  image: orchestra:local
  pull_policy: never  # the controller's entry builds it
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: *logging
  depends_on:
    redis: {condition: service_healthy}

services:
  redis:
    image: redis:7-alpine
    user: redis
    restart: unless-stopped
    # The password goes in on stdin, where `ps` does not show it.
    entrypoint:
      - sh
      - -c
      - |
        exec redis-server - "$$@" <<END
        requirepass "$$REDISCLI_AUTH"
        END
      - sh
    command: [--appendonly, "yes", --save, "", --maxmemory, "${REDIS_MAXMEMORY:-2gb}", --maxmemory-policy, noeviction]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env, in letters and digits}
    volumes: ["ledger:/data"]
    logging: *logging
    healthcheck:
      <<: *checks
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
    stop_grace_period: 1m

  controller:
    <<: *orchestra
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [controller]
    environment:
      <<: [*environment, *network]
    volumes: [*models, "${CA_FILE:-/dev/null}:/etc/company/ca.pem:ro"]
    healthcheck:
      <<: *checks
      test: [CMD, orchestra, health, controller]
    stop_grace_period: 30s

  worker:
    <<: *orchestra
    command: [worker, --concurrency, "${WORKER_SLOTS:-64}"]
    environment:
      <<: [*environment, *network]
      ORCHESTRA_PROVIDERS: /etc/orchestra/providers.yaml
      # Passed on if they are set. Add any other name that the providers file uses.
      OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
      GEMINI_API_KEY:
    volumes: [*providers, *models, "${CA_FILE:-/dev/null}:/etc/company/ca.pem:ro"]
    healthcheck:
      <<: *checks
      test: [CMD, orchestra, health, worker]
    # A worker exits when its calls in flight have ended, and the call of a model that thinks may take an hour.
    stop_grace_period: 61m

  flower:
    <<: *orchestra
    command: [flower, --address, 0.0.0.0, --port, "5555"]
    environment:
      <<: *environment
      ORCHESTRA_FLOWER_LOGIN: ${ORCHESTRA_FLOWER_LOGIN:?set it in .env, as user:password}
      ORCHESTRA_API_TOKEN: ${ORCHESTRA_API_TOKEN:-}
    ports: ["127.0.0.1:5555:5555"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:5555/healthcheck')"]

  # For `docker compose run --rm cli COMMAND`, on the files of this folder. It holds no provider's key.
  cli:
    <<: *orchestra
    profiles: [cli]
    restart: "no"
    command: [status]
    environment:
      <<: [*environment, *network]
      ORCHESTRA_PROVIDERS: /etc/orchestra/providers.yaml
      ORCHESTRA_EMBEDDER:
      HF_HOME: /files/.orchestra/models  # it may run as any user, and must not write what the workers load
    working_dir: /files
    volumes: [".:/files", *providers, "${CA_FILE:-/dev/null}:/etc/company/ca.pem:ro"]

volumes:
  ledger:
  models:
