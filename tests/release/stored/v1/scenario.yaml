name: depots
title: Depots
knowledge:
- id: root
  text: Depots
- id: arden
  text: The Arden depot stores 300 crates.
  parent: root
- id: brill
  text: The Brill depot stores 400 crates.
  parent: root
- id: corvo
  text: The Corvo depot stores 500 crates.
  parent: root
- id: dunmore
  text: The Dunmore depot stores 600 crates.
  parent: root
- id: elsted
  text: The Elsted depot stores 700 crates.
  parent: root
- id: farrow
  text: The Farrow depot stores 800 crates.
  parent: root
- id: garth
  text: The Garth depot stores 900 crates.
  parent: root
- id: holm
  text: The Holm depot stores 1000 crates.
  parent: root
profiles:
- name: first
  provider: a
- name: second
  provider: b
roles:
- name: clerk
  description: Clerk
  system_prompt: Answer briefly.
  profile: first
