# The shipped model `panda-thesis`: the graphs and network of Heine (2022), trained on the simulator alone.
# docs/config.md lists every key.
format_version: 1
name: panda-thesis
seed: 1

data:
  train: []      # your PandaRoot files, such as [run_digi.root]; with none, the simulator makes events
  evaluate: []   # files to evaluate on; with none, the test share of the events above

simulation:
  events: 30000

graphs:
  segments: [[1, 8], [8, 16], [16, 24]]
  max_slope: 2.0

network:
  width: 8

training:
  epochs: 40
  batch_size: 64
  learning_rate: 0.015
  decay: 0.9
  decay_every: 1
  starts: 4

tracking:
  method: matching
  threshold: 0.1

quantization:
  tolerance: 0.008

hardware:
  # A streaming core's time follows each graph's own size, so spare capacity costs only a little memory.
  max_nodes: 128
  max_edges: 384
  lanes: 10
  hls: {style: stream}
