name: sprint_coaching
title: Coaching a sprint squad
description: Training notes for an invented squad of four. An example, not medical advice.

knowledge:
  - id: root
    text: Sprint squad handbook

  - id: physiology
    text: Energy systems and recovery
    parent: root
    meta: {domain: physiology}
  - id: phosphocreatine
    text: Phosphocreatine supplies most of the energy in the first six seconds of an all-out sprint.
    parent: physiology
  - id: glycolysis
    text: Anaerobic glycolysis dominates from about 10 to 40 seconds, which is why blood lactate peaks after a 400 m race.
    parent: physiology
  - id: aerobic_share
    text: Aerobic metabolism provides roughly 40 percent of the energy for a 400 m race.
    parent: physiology
  - id: rest_rule
    text: Full recovery between maximal sprints takes one minute of rest for every 10 m run.
    parent: physiology
  - id: session_gap
    text: Leave 48 hours between two high-intensity sessions so that the nervous system recovers.
    parent: physiology
  - id: sleep
    text: Sprinters should sleep at least eight hours a night; short sleep slows reaction time.
    parent: physiology
  - id: fatigue
    text: Fatigue in the last of several 400 m repeats reduces hamstring force, so tightness tends to appear late in a session.
    parent: physiology

  - id: biomechanics
    text: Running mechanics
    parent: root
    meta: {domain: biomechanics}
  - id: swing_phase
    text: The hamstring is longest and most heavily loaded in late swing, the phase in which most strains happen.
    parent: biomechanics
  - id: overstriding
    text: Overstriding lands the foot ahead of the hips, which brakes the runner and stretches the hamstring further.
    parent: biomechanics
  - id: pelvic_tilt
    text: Anterior pelvic tilt lengthens the hamstring at top speed; wicket runs teach a level pelvis.
    parent: biomechanics
  - id: ground_contact
    text: Ground contact at top speed lasts about 0.09 seconds in trained sprinters.
    parent: biomechanics
  - id: block_start
    text: In the starting blocks, set the front knee near 90 degrees and the rear knee near 120 degrees.
    parent: biomechanics
  - id: acceleration
    text: During acceleration the torso rises gradually over the first 30 m while the shins stay angled forward.
    parent: biomechanics
  - id: bend
    text: On the bend a runner leans inward, and the left foot stays on the ground longer than the right.
    parent: biomechanics

  - id: strength
    text: Gym work and rehabilitation
    parent: root
    meta: {domain: strength}
  - id: nordic_curl
    text: The Nordic curl is eccentric work that protects against hamstring tightness and strain; do three sets of five, twice a week.
    parent: strength
  - id: deadlift
    text: The Romanian deadlift loads the posterior chain at long muscle length; use four sets of six.
    parent: strength
  - id: squat
    text: Back squats build maximal force at 85 percent of the one-repetition maximum, in sets of three.
    parent: strength
  - id: plyometrics_gate
    text: Resume plyometrics after an Achilles problem only when 25 single-leg calf raises are pain-free and hop symmetry reaches 90 percent.
    parent: strength
  - id: plyometrics_dose
    text: A first session of plyometrics is capped at 40 foot contacts on grass.
    parent: strength
  - id: sled
    text: Sled pulls with 20 percent of body weight develop horizontal force.
    parent: strength
  - id: copenhagen
    text: The Copenhagen plank strengthens the adductors and lowers the risk of groin injury.
    parent: strength

  - id: program
    text: Season planning
    parent: root
    meta: {domain: program}
  - id: unload_plan
    text: The plan for recurring hamstring tightness replaces 400 m repeats with tempo runs at 70 percent for two weeks, adding 150 m build-ups in the second week if pain-free.
    parent: program
  - id: weekly_layout
    text: A normal week has speed on Monday, tempo on Wednesday and speed endurance on Friday.
    parent: program
  - id: taper
    text: The taper before a championship lasts ten days and halves volume while keeping intensity.
    parent: program
  - id: deload
    text: Every fourth week is a deload, with volume cut by 30 percent.
    parent: program
  - id: warm_up
    text: The warm-up takes 25 minutes and moves from jogging through drills to three strides.
    parent: program
  - id: testing
    text: Maximum velocity is tested monthly with a flying 30 m through timing gates.
    parent: program

  - id: athletes
    text: Squad profiles and observations
    parent: root
    meta: {domain: athletes}
  - id: athlete_a
    text: "Athlete A: 400 m specialist with a personal best of 48.1 s, who strained the right hamstring last season."
    parent: athletes
  - id: a_tightness
    text: "Athlete A: reported hamstring tightness after the fourth of five 400 m repeats, with no sharp pain."
    parent: athletes
    days_ago: 3
    meta: {kind: observation}
  - id: a_video
    text: "Athlete A: video review showed overstriding in the final 80 m."
    parent: athletes
    days_ago: 12
    meta: {kind: observation}
  - id: athlete_b
    text: "Athlete B: 100 m specialist with a personal best of 11.62 s, returning from Achilles tendinopathy."
    parent: athletes
  - id: b_stopped
    text: "Athlete B: stopped plyometrics because of morning stiffness in the Achilles tendon."
    parent: athletes
    days_ago: 45
    meta: {kind: observation}
  - id: b_retest
    text: "Athlete B: managed 27 pain-free calf raises and 93 percent hop symmetry, and is ready to resume plyometrics at a low dose."
    parent: athletes
    days_ago: 2
    meta: {kind: observation}
  - id: athlete_c
    text: "Athlete C: junior 200 m runner with a personal best of 22.4 s and no injury history."
    parent: athletes
  - id: c_bend
    text: "Athlete C: drifted wide on the bend in two races and lost about 0.2 s each time."
    parent: athletes
    days_ago: 9
    meta: {kind: observation}
  - id: athlete_d
    text: "Athlete D: 110 m hurdler who leads off the relay team."
    parent: athletes
  - id: d_sleep
    text: "Athlete D: slept under six hours a night during exams, and reaction time slowed to 0.19 s."
    parent: athletes
    days_ago: 6
    meta: {kind: observation}

profiles:
  - name: careful
    provider: provider-a
    domains: [physiology, biomechanics]
    reasoning: 0.9
    reliability: 0.85
    cost_per_call: 1.2
    latency_s: 2.0
  - name: quick
    provider: provider-b
    domains: [strength, program, athletes]
    reasoning: 0.6
    reliability: 0.9
    cost_per_call: 0.6
    latency_s: 0.7

roles:
  - name: physiologist
    description: Energy systems, fatigue and recovery
    system_prompt: You are an exercise physiologist. Give the mechanism, and keep to the records.
    domains: [physiology]
    profile: careful
  - name: biomechanist
    description: Technique and its link to injury
    system_prompt: You are a sprint biomechanist. Name the phase of the stride, and keep to the records.
    domains: [biomechanics]
    profile: careful
  - name: strength_coach
    description: Gym work and return from injury
    system_prompt: You are a strength coach. Give sets and repetitions where the records do.
    domains: [strength]
    profile: quick
  - name: head_coach
    description: Plans and individual athletes
    system_prompt: You are the head coach. Prefer the newest observation of an athlete.
    domains: [program, athletes]
    profile: quick

tasks:
  - question: Athlete A reports recurring hamstring tightness after 400 m repeats. Plan the next two weeks.
    expected_facets: ["tempo runs", "hamstring"]
  - question: Is Athlete B ready to resume plyometrics?
    expected_facets: ["calf raises", "hop symmetry"]
  - question: Explain in which phase hamstring strains happen, then recommend eccentric work that protects against them.
    expected_facets: ["late swing", "Nordic curl"]
  - question: How long does the taper before a championship last?
    expected_facets: ["ten days"]

policy:
  total_budget: 8
