name: freight_desk
title: Quotes for river freight
description: Towns, tariffs and terms of Sedge Line, an invented barge company. A price takes two look-ups and a sum.

knowledge:
  - id: root
    text: Sedge Line handbook

  - id: towns
    text: Where the barges call
    parent: root
    meta: {domain: towns}
  - id: marrowgate
    text: Freight to Marrowgate is priced in the Heron band.
    parent: towns
  - id: marrowgate_quay
    text: The quay at Marrowgate has a crane that lifts one pallet at a time.
    parent: towns
  - id: marrowgate_days
    text: Barges reach Marrowgate on Tuesdays and Fridays.
    parent: towns
  - id: ottery
    text: Freight to Ottery Stairs is priced in the Wren band.
    parent: towns
  - id: ottery_days
    text: Barges reach Ottery Stairs every weekday before noon.
    parent: towns
  - id: pellam
    text: Freight to Pellam Weir is priced in the Teal band.
    parent: towns
  - id: pellam_closure
    text: The landing at Pellam Weir closes in February for dredging.
    parent: towns
  - id: quillhaven
    text: Freight to Quillhaven is priced in the Osprey band.
    parent: towns
  - id: quillhaven_tide
    text: Quillhaven can be entered only within two hours of high tide.
    parent: towns

  - id: tariff
    text: Rates and surcharges
    parent: root
    meta: {domain: tariff}
  - id: band_wren
    text: The Wren band is 19 crowns a load unit.
    parent: tariff
  - id: band_teal
    text: The Teal band is 26 crowns a load unit.
    parent: tariff
  - id: band_heron
    text: The Heron band is 37 crowns a load unit.
    parent: tariff
  - id: band_osprey
    text: The Osprey band is 52 crowns a load unit.
    parent: tariff
  - id: unit_pallet
    text: For freight, one pallet counts as one load unit.
    parent: tariff
  - id: unit_cask
    text: Four casks count as one load unit.
    parent: tariff
  - id: chilled
    text: Chilled goods carry a surcharge of 15 percent.
    parent: tariff
  - id: weekend
    text: Weekend loading adds a flat fee of 80 crowns.
    parent: tariff
  - id: storage
    text: Storage in the shed is free for three nights, then 4 crowns a night.
    parent: tariff

  - id: cargo
    text: What may be carried
    parent: root
    meta: {domain: cargo}
  - id: pallet_weight
    text: A pallet may weigh at most 900 kg.
    parent: cargo
  - id: pallet_height
    text: A pallet may stand at most 180 cm high.
    parent: cargo
  - id: animals
    text: Live animals are never carried, except bees in closed hives.
    parent: cargo
  - id: fuel
    text: Fuel and fireworks need a permit from the harbour master.
    parent: cargo
  - id: cold_hold
    text: The cold hold stays between 2 and 5 degrees.
    parent: cargo
  - id: labels
    text: Every parcel needs a waterproof label with the booking number.
    parent: cargo

  - id: fleet
    text: The barges
    parent: root
    meta: {domain: fleet}
  - id: dabchick
    text: The barge Dabchick holds 40 load units and has the only cold hold.
    parent: fleet
  - id: bittern
    text: The barge Bittern holds 64 load units.
    parent: fleet
  - id: sandpiper
    text: The barge Sandpiper runs on batteries and holds 22 load units.
    parent: fleet
  - id: flood
    text: Sailings stop when the river gauge passes 3.2 metres.
    parent: fleet
  - id: ice
    text: In frost, Bittern sails first to break the ice.
    parent: fleet

  - id: terms
    text: Bookings, payment and claims
    parent: root
    meta: {domain: terms}
  - id: deadline
    text: Bookings close at 16:00 on the day before sailing.
    parent: terms
  - id: cancellation
    text: Cancellation is free until 48 hours before sailing.
    parent: terms
  - id: invoices
    text: Invoices are due within 30 days.
    parent: terms
  - id: damage
    text: Damage must be reported within five working days, with a photograph.
    parent: terms
  - id: insurance
    text: Insurance covers up to 2000 crowns for each consignment.
    parent: terms
  - id: unclaimed
    text: Unclaimed goods are auctioned after 90 days.
    parent: terms

profiles:
  - name: reckoner
    provider: provider-a
    domains: [towns, tariff]
    reasoning: 0.8
    reliability: 0.9
  - name: counter
    provider: provider-b
    domains: [cargo, fleet, terms]
    reliability: 0.9
    cost_per_call: 0.5

roles:
  - name: quoter
    description: Destinations and prices
    system_prompt: You quote prices for river freight. Search for any rate that you lack.
    domains: [towns, tariff]
    profile: reckoner
    tools: [search, calculator]
    scaffolds: [findings]
  - name: clerk
    description: Cargo rules, barges and terms
    system_prompt: You answer customers at the booking counter. Be brief, and keep to the records.
    domains: [cargo, fleet, terms]
    profile: counter

notes:
  - key: example
    text: "Example: to price a load, find the town's band, search for that band's rate, then multiply by the units."
    ttl: 1
    roles: [quoter]
  - key: rule
    text: Never guess a rate, and do every sum with the calculator.
    position: d0,9,0
    ttl: 1
    cadence: 1
    roles: [quoter]

tasks:
  - question: Which band is freight to Quillhaven priced in?
    expected_facets: ["Osprey"]
  - question: What is the surcharge for chilled goods?
    expected_facets: ["15 percent"]
  - question: How much may a pallet weigh, and when do bookings close?
    expected_facets: ["900 kg", "16:00"]

policy:
  max_subtasks: 3
  max_turns: 5
