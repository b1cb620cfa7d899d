# The shipped model `panda-fts`: whole tracks from raw hits, trained on the simulator alone.
# Training needs the extra `collisions`.
format_version: 1
name: panda-fts
method: kalman
seed: 1

data:
  evaluate: []   # files to evaluate on; with none, the test share of the simulated events

# Collisions, and a gun that is busier and softer than PANDA's six muons, at every setting of the magnets.
simulation:
  events: 20000
  collisions: 0.8
  beam_momenta: [1.5, 4.06, 8.9, 11.91, 15]
  particles: 12
  fewest_particles: 1
  momentum: [0.5, 10]
  noise: 0.05
  inefficiency: 0.04

tracks:
  graph: {min_momentum: 0.3}
  network: &cuts {hole_cost: 2, max_holes: 7, min_hits: 14, min_hit_score: 2.75}
  classical: *cuts

network:
  width: 32
  latent: 12
  rounds: 3
  both_ways: true

training:
  split: [0.9, 0.04, 0.06]
  epochs: 8
  batch_size: 12
  learning_rate: 0.004
  decay: 0.62
  decay_every: 1

targets:
  efficiency: 0.95
  ghost_rate: 0.03
  clone_rate: 0.02
  momentum_error: 0.03
