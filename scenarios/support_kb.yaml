name: support_kb
title: Support desk for a data platform
description: Documentation, releases and tickets of Tidewell, an invented event store. Some facts have expired.

knowledge:
  - id: root
    text: Tidewell support knowledge base

  - id: product
    text: Plans, accounts and compliance
    parent: root
    meta: {domain: product}
  - id: plans
    text: Tidewell is sold in three plans, named Starter, Team and Enterprise.
    parent: product
  - id: team_price
    text: The Team plan costs 90 dollars a month and includes ten seats.
    parent: product
  - id: trial
    text: The free trial lasts 21 days and needs no credit card.
    parent: product
  - id: sso
    text: Single sign-on with SAML is available on the Enterprise plan only.
    parent: product
  - id: audit
    text: Tidewell holds a SOC 2 Type II report, renewed every year. It is not HIPAA compliant.
    parent: product
  - id: response_time
    text: Support answers an urgent Enterprise request within one hour, at any time of day.
    parent: product

  - id: api
    text: Requests, keys and errors
    parent: root
    meta: {domain: api}
  - id: rate_limit_old
    text: The API rate limit is 300 requests per minute for each key.
    parent: api
    days_ago: 400
    valid_from_days_ago: 400
    valid_until_days_ago: 40
  - id: rate_limit
    text: The current API rate limit is 1200 requests per minute for each key.
    parent: api
    days_ago: 40
    valid_from_days_ago: 40
  - id: status_429
    text: A client that sends too fast gets status 429 and should wait for the seconds in the Retry-After header.
    parent: api
  - id: authentication
    text: Every request carries its key as a bearer token in the Authorization header.
    parent: api
  - id: key_rotation
    text: After a key is rotated, the old key keeps working for 24 hours.
    parent: api
  - id: pagination
    text: List endpoints return at most 500 items a page, with a cursor for the next page.
    parent: api
  - id: webhooks
    text: A failed webhook is retried eight times with growing delays, and is signed with HMAC-SHA256.
    parent: api

  - id: ingestion
    text: Connectors and uploads
    parent: root
    meta: {domain: ingestion}
  - id: kafka_old
    text: The Kafka connector requires Kafka version 2.8 or later.
    parent: ingestion
    days_ago: 500
    valid_from_days_ago: 500
    valid_until_days_ago: 18
  - id: kafka_version
    text: The Kafka connector now requires Kafka version 3.5 or later.
    parent: ingestion
    days_ago: 18
    valid_from_days_ago: 18
  - id: kafka_handshake
    text: After an upgrade, the Kafka connector can fail with UNSUPPORTED_VERSION if the brokers are older than it requires; upgrade the brokers first.
    parent: ingestion
  - id: event_size
    text: A single event may be at most 2 MB.
    parent: ingestion
  - id: csv_upload
    text: CSV uploads must be UTF-8 with a header row, and may be up to 5 GB.
    parent: ingestion
  - id: dead_letters
    text: Events that break the schema go to the dead-letter queue, where they can be replayed for 14 days.
    parent: ingestion
  - id: deduplication
    text: Events with the same idempotency key are deduplicated within a window of six hours.
    parent: ingestion

  - id: storage
    text: Retention, backups and regions
    parent: root
    meta: {domain: storage}
  - id: retention
    text: Data retention is 30 days on Starter, one year on Team, and adjustable on Enterprise.
    parent: storage
  - id: encryption
    text: Stored data is encrypted with AES-256.
    parent: storage
  - id: backups
    text: Backups are taken every four hours and kept for 35 days.
    parent: storage
  - id: regions
    text: A workspace is hosted in Frankfurt, Ohio or Sydney, and cannot be moved after creation.
    parent: storage
  - id: cold_tier
    text: Data older than 90 days moves to the cold tier, where queries are slower.
    parent: storage
  - id: exports
    text: Tables can be exported as Parquet to a bucket that the customer owns.
    parent: storage

  - id: releases
    text: Change history
    parent: root
    meta: {domain: releases}
  - id: release_5_0
    text: "Release 5.0: introduced the dead-letter queue and the Sydney region."
    parent: releases
    days_ago: 210
    meta: {kind: event}
  - id: release_5_1
    text: "Release 5.1: added Parquet exports."
    parent: releases
    days_ago: 120
    meta: {kind: event}
  - id: release_5_2
    text: "Release 5.2: raised the API rate limit fourfold."
    parent: releases
    days_ago: 40
    meta: {kind: event}
  - id: release_5_3
    text: "Release 5.3: rebuilt the Kafka connector and dropped support for brokers older than 3.5."
    parent: releases
    days_ago: 18
    meta: {kind: event}
  - id: release_5_3_1
    text: "Release 5.3.1: fixed webhooks that were delivered twice."
    parent: releases
    days_ago: 5
    meta: {kind: event}

  - id: tickets
    text: Customer reports
    parent: root
    meta: {domain: tickets}
  - id: ticket_44
    text: "Ticket 44: an invoice showed the wrong tax number, and billing reissued it."
    parent: tickets
    days_ago: 320
    meta: {kind: ticket}
  - id: ticket_4390
    text: "Ticket 4390: a nightly job got status 429 because twelve workers shared one key; solved with a key for each worker."
    parent: tickets
    days_ago: 33
    meta: {kind: ticket}
  - id: ticket_4402
    text: "Ticket 4402: a report on last spring's data was slow because it read from the cold tier."
    parent: tickets
    days_ago: 24
    meta: {kind: ticket}
  - id: ticket_4411
    text: "Ticket 4411: the Kafka connector stopped with UNSUPPORTED_VERSION on brokers running 3.1; solved by upgrading the brokers to 3.6."
    parent: tickets
    days_ago: 15
    meta: {kind: ticket}
  - id: ticket_4425
    text: "Ticket 4425: accented names were garbled in a CSV upload saved as Latin-1; solved by saving it as UTF-8."
    parent: tickets
    days_ago: 10
    meta: {kind: ticket}
  - id: ticket_4438
    text: "Ticket 4438: a customer received each webhook twice; closed by the fix in 5.3.1."
    parent: tickets
    days_ago: 4
    meta: {kind: ticket}

profiles:
  - name: engineer
    provider: provider-a
    domains: [api, ingestion, storage, releases]
    reasoning: 0.8
    reliability: 0.9
    cost_per_call: 1.0
    latency_s: 1.5
  - name: front-desk
    provider: provider-b
    domains: [product, tickets]
    reasoning: 0.5
    reliability: 0.9
    cost_per_call: 0.5
    latency_s: 0.5

roles:
  - name: tier1
    description: Plans, accounts and known tickets
    system_prompt: You answer customers at the support desk. Be brief, and keep to the records.
    domains: [product, tickets]
    profile: front-desk
  - name: tier2
    description: Faults in the API, ingestion and storage
    system_prompt: You are a support engineer. Give the cause and the fix, and keep to the records.
    domains: [api, ingestion, storage]
    profile: engineer
  - name: release_manager
    description: What changed, and when
    system_prompt: You track releases. Say which version changed what, and keep to the records.
    domains: [releases]
    profile: engineer

tasks:
  - question: What is the current API rate limit?
    expected_facets: ["1200 requests per minute"]
  - question: Which Kafka version does the connector require now, and why might it fail after an upgrade?
    expected_facets: ["3.5", "UNSUPPORTED_VERSION"]
  - question: How was ticket 4411 solved?
    expected_facets: ["upgrading the brokers"]
  - question: Explain why a client gets status 429, then say how ticket 4390 was solved.
    expected_facets: ["Retry-After", "a key for each worker"]

policy:
  max_subtasks: 3
  decay: half_life:2160+validity
