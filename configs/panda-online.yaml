# The shipped model `panda-online`: the stream in and fitted tracks out, on the chip. It is trained on the simulator alone.
# Training needs the extra `collisions`.
format_version: 1
name: panda-online
method: online
seed: 1

data:
  evaluate: []   # streams to evaluate on; with none, the test share of the simulated bursts

# Most collisions are at the full beam momentum and the full rate, where the choices are hardest.
simulation:
  events: 30000
  collisions: 1
  beam_momenta: [1.5, 4.06, 8.9, 15, 15, 15]
  rates: [2, 20, 20, 35]
  inefficiency: 0.02
  noise_rate: 5

training:
  split: [0.85, 0.05, 0.1]
  epochs: 30
  batch_size: 8
  learning_rate: 0.02
  decay: 0.87
  decay_every: 1

hardware:
  backends: [rtl]
  test_graphs: 3000
