# One worker service for each provider, which scales by itself and holds only its own key:
#   docker compose -f docker-compose.yml -f deploy/per-provider.yml up -d --scale worker-a=4
x-environment: &environment
  ORCHESTRA_REDIS_URL: redis://:${REDIS_PASSWORD}@redis:6379/0
  ORCHESTRA_LOG_JSON: ${ORCHESTRA_LOG_JSON:-}
  ORCHESTRA_PROVIDERS: /etc/orchestra/providers.yaml
  HTTPS_PROXY:
  HTTP_PROXY:
  ALL_PROXY:
  NO_PROXY:
  https_proxy:
  http_proxy:
  no_proxy:
  SSL_CERT_FILE: ${CA_FILE:+/etc/company/ca.pem}

services:
  worker:
    scale: 0

  worker-a:
    extends: {file: docker-compose.yml, service: worker}
    command: [worker, --provider, provider-a, --concurrency, "${WORKER_SLOTS:-64}"]
    environment: !override
      <<: *environment
      OPENAI_API_KEY:

  worker-b:
    extends: {file: docker-compose.yml, service: worker}
    command: [worker, --provider, provider-b, --concurrency, "${WORKER_SLOTS:-64}"]
    environment: !override
      <<: *environment
      ANTHROPIC_API_KEY:
