format_version: 1
hardware:
  test_graphs: 2
method: kalman
name: panda-fts
network:
  both_ways: true
  rounds: 2
  width: 4
simulation:
  events: 12
  fewest_particles: 1
  inefficiency: 0.04
  momentum:
  - 0.5
  - 10.0
  noise: 0.08
  particles: 14
targets:
  clone_rate: 0.02
  efficiency: 0.95
  ghost_rate: 0.03
  momentum_error: 0.03
training:
  batch_size: 2
  epochs: 8
tune:
  trials: 2
