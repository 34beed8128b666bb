name: clinical_anatomy
title: Anatomy for clinical students
description: Revision notes with invented teaching cases. An example, not medical advice.

knowledge:
  - id: root
    text: Clinical anatomy revision notes

  - id: musculoskeletal
    text: Bones, joints and muscles
    parent: root
    meta: {domain: musculoskeletal}
  - id: rotator_cuff
    text: The rotator cuff consists of supraspinatus, infraspinatus, teres minor and subscapularis.
    parent: musculoskeletal
  - id: supraspinatus
    text: Supraspinatus starts abduction of the arm, and its tendon is the one most often torn in the shoulder.
    parent: musculoskeletal
  - id: scaphoid
    text: A scaphoid fracture causes tenderness in the anatomical snuffbox and risks avascular necrosis of the proximal pole.
    parent: musculoskeletal
  - id: cruciate
    text: The anterior cruciate ligament stops the tibia sliding forward on the femur; the Lachman test examines it.
    parent: musculoskeletal
  - id: femoral_neck
    text: A displaced fracture of the femoral neck can tear branches of the medial circumflex femoral artery.
    parent: musculoskeletal
  - id: ankle_sprain
    text: An inversion sprain of the ankle most often injures the anterior talofibular ligament.
    parent: musculoskeletal
  - id: hamstrings
    text: The hamstrings are biceps femoris, semitendinosus and semimembranosus; they extend the hip and flex the knee.
    parent: musculoskeletal
  - id: gluteus_medius
    text: Gluteus medius keeps the pelvis level in walking, and its weakness gives a Trendelenburg sign.
    parent: musculoskeletal
  - id: carpal_tunnel
    text: The carpal tunnel holds nine flexor tendons and the median nerve beneath the flexor retinaculum.
    parent: musculoskeletal

  - id: cardiovascular
    text: Heart and vessels
    parent: root
    meta: {domain: cardiovascular}
  - id: anterior_descending
    text: The left anterior descending artery supplies the front of the left ventricle and two thirds of the septum.
    parent: cardiovascular
  - id: right_coronary
    text: The right coronary artery usually supplies the inferior wall of the heart and the atrioventricular node.
    parent: cardiovascular
  - id: sinoatrial
    text: The sinoatrial node, the pacemaker of the heart, lies where the superior vena cava meets the right atrium.
    parent: cardiovascular
  - id: mitral
    text: The mitral valve is heard best at the apex, in the fifth left intercostal space.
    parent: cardiovascular
  - id: aortic_arch
    text: The aortic arch gives off the brachiocephalic trunk, the left common carotid and the left subclavian artery.
    parent: cardiovascular
  - id: aortic_bifurcation
    text: The abdominal aorta divides into the common iliac arteries at the level of L4.
    parent: cardiovascular
  - id: saphenous
    text: The great saphenous vein passes in front of the medial malleolus and is often harvested for bypass grafts.
    parent: cardiovascular
  - id: portal
    text: The portal vein forms behind the neck of the pancreas from the splenic and superior mesenteric veins.
    parent: cardiovascular
  - id: middle_meningeal
    text: The middle meningeal artery runs deep to the pterion; its rupture causes an extradural haematoma.
    parent: cardiovascular

  - id: nervous
    text: Nerves, spinal cord and brain
    parent: root
    meta: {domain: nervous}
  - id: radial
    text: The radial nerve runs in the spiral groove of the humerus, and damage there causes wrist drop.
    parent: nervous
  - id: median
    text: Compression of the median nerve numbs the thumb, index and middle fingers and weakens the thenar muscles.
    parent: nervous
  - id: ulnar
    text: The ulnar nerve passes behind the medial epicondyle; injury causes clawing of the ring and little fingers.
    parent: nervous
  - id: axillary
    text: The axillary nerve winds round the surgical neck of the humerus and supplies the deltoid.
    parent: nervous
  - id: fibular
    text: The common fibular nerve curves round the neck of the fibula, and damage there causes foot drop.
    parent: nervous
  - id: phrenic
    text: The phrenic nerve arises from C3, C4 and C5 and is the motor supply of the diaphragm.
    parent: nervous
  - id: long_thoracic
    text: Injury to the long thoracic nerve paralyses serratus anterior and produces a winged scapula.
    parent: nervous
  - id: facial
    text: The facial nerve leaves the skull by the stylomastoid foramen and moves the muscles of expression.
    parent: nervous
  - id: conus
    text: The adult spinal cord ends near L1 or L2, so a lumbar puncture is made between L3 and L4 or lower.
    parent: nervous
  - id: broca
    text: Broca's area lies in the inferior frontal gyrus, and a lesion there makes speech halting.
    parent: nervous

  - id: cases
    text: Teaching cases
    parent: root
    meta: {domain: cases}
  - id: case_1
    text: "Case 1: a cyclist with a midshaft fracture of the humerus cannot extend the wrist, which points to the radial nerve."
    parent: cases
    days_ago: 30
    meta: {kind: case}
  - id: case_2
    text: "Case 2: a typist wakes with tingling in the thumb and index finger, typical of carpal tunnel syndrome."
    parent: cases
    days_ago: 26
    meta: {kind: case}
  - id: case_3
    text: "Case 3: a man with chest pain, a slow pulse and an inferior infarct has a blocked right coronary artery."
    parent: cases
    days_ago: 21
    meta: {kind: case}
  - id: case_4
    text: "Case 4: a skier trips over her toes after a tight plaster cast pressed on the common fibular nerve."
    parent: cases
    days_ago: 14
    meta: {kind: case}
  - id: case_5
    text: "Case 5: a skater fell on an outstretched hand and has snuffbox tenderness; a normal first X-ray does not exclude a scaphoid fracture."
    parent: cases
    days_ago: 8
    meta: {kind: case}
  - id: case_6
    text: "Case 6: a footballer felt a pop while pivoting and has a swollen knee with a positive Lachman test."
    parent: cases
    days_ago: 4
    meta: {kind: case}
  - id: case_7
    text: "Case 7: a batter struck on the temple was lucid for an hour and became drowsy as an extradural haematoma grew."
    parent: cases
    days_ago: 1
    meta: {kind: case}

profiles:
  - name: lecturer
    provider: provider-a
    domains: [musculoskeletal, cardiovascular, nervous]
    reasoning: 0.85
    reliability: 0.85
    cost_per_call: 1.0
    latency_s: 1.5
  - name: ward
    provider: provider-b
    domains: [cases]
    reasoning: 0.7
    reliability: 0.9
    cost_per_call: 0.6
    latency_s: 0.7

roles:
  - name: anatomist
    description: Structures and their relations
    system_prompt: You teach anatomy. Name each structure exactly, and keep to the records.
    domains: [musculoskeletal, cardiovascular, nervous]
    profile: lecturer
  - name: clinician
    description: From signs to the injured structure
    system_prompt: You teach at the bedside. Link each sign to a structure, and keep to the records.
    domains: [cases]
    profile: ward

tasks:
  - question: Which muscles make up the rotator cuff?
    expected_facets: ["supraspinatus", "subscapularis"]
  - question: Why can a fracture of the humerus cause wrist drop?
    expected_facets: ["radial nerve", "spiral groove"]
  - question: Name the artery blocked in Case 3, then say what the right coronary artery supplies.
    expected_facets: ["right coronary", "atrioventricular node"]
  - question: Where is a lumbar puncture made, and why?
    expected_facets: ["L3 and L4", "spinal cord"]

policy:
  max_subtasks: 3
  decay: none
