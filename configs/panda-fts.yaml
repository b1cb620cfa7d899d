# The shipped model `panda-fts`: whole tracks from raw hits, trained on the simulator alone.
format_version: 1
name: panda-fts
method: kalman
seed: 1

data:
  evaluate: []   # files to evaluate on; with none, the test share of the simulated events

# Busier, softer and dirtier than PANDA's six muons, so that the network copes with more than those.
simulation:
  events: 12000
  particles: 14
  fewest_particles: 1
  momentum: [0.5, 10]
  noise: 0.08
  inefficiency: 0.04

network:
  width: 32
  latent: 12
  rounds: 3
  both_ways: true

training:
  split: [0.9, 0.04, 0.06]
  epochs: 10
  batch_size: 4
  learning_rate: 0.004
  decay: 0.68
  decay_every: 1

targets:
  efficiency: 0.95
  ghost_rate: 0.03
  clone_rate: 0.02
  momentum_error: 0.03
