# The shipped model `panda-fts`: whole tracks from raw hits, trained on the simulator alone.
# Training needs the extra `collisions`.
format_version: 1
name: panda-fts
method: kalman
seed: 1

data:
  evaluate: []   # files to evaluate on; with none, the test share of the simulated events

# Collisions, and a gun that is busier and softer than PANDA's six muons, at every setting of the magnets.
# Half stay framed events, and the rest become streams.
simulation:
  events: 24000
  collisions: 0.8
  rates: [0, 20, 0, 3, 0, 30]
  beam_momenta: [1.5, 4.06, 8.9, 11.91, 15]
  particles: 12
  fewest_particles: 1
  momentum: [0.5, 10]
  noise: 0.05
  inefficiency: 0.04

tracks:
  graph: {min_momentum: 0.3, neighbours: 3, times: true, truth_min_pz: 0.1}
  # From scripts/tune_finders.py, but for decay_odds, which is from a finer scan of simulated collisions.
  network: {beam: 16, hole_cost: 2, min_hits: 14, min_hit_score: 2.75, min_seed_score: 5, threshold: 0.5, seed_hits: 7, decay_odds: 1.4}
  classical: {beam: 16, hole_cost: 2, min_hits: 14, min_hit_score: 2.75, min_seed_score: 5, decay_odds: 1.4}

network:
  width: 16
  latent: 8
  rounds: 2
  both_ways: true

training:
  split: [0.9, 0.04, 0.06]
  epochs: 10
  batch_size: 12
  learning_rate: 0.008
  decay: 0.68
  decay_every: 1
