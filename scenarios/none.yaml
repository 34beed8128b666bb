name: none
title: No knowledge base
description: Classifies rows, or extracts values from them. Each row is its own evidence.
knowledge: []
profiles:
  - name: default
    provider: provider-a
roles:
  - name: reader
    profile: default
policy:
  evidence: row
