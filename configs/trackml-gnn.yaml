# The shipped model `trackml-gnn`: encoder, interaction network and decoder on TrackML's pixel detector.
format_version: 1
name: trackml-gnn
detector: trackml
method: edges
seed: 1

data:
  train: []          # events of the TrackML challenge, with their truth and particles
  truth_min_pt: 2.0  # GeV/c; it uses the truth, and applies to training and evaluation alone

simulation:
  events: 80         # ideal toys, if there are no files

pixels:
  max_phi_slope: 2.62e-4
  max_z0: 150
  phi_sectors: 8
  eta_sectors: 8

network:
  encoder_units: [8, 8]
  edge_units: [8, 8]
  node_units: [8, 8]
  output_units: [8, 8, 8]
  final_relu: true

training:
  epochs: 200
  patience: 200
  batch_size: 32
  learning_rate: 0.008
  decay: 0.98
  decay_every: 1
  starts: 4

tracking:
  threshold: 0.2

quantization:
  bits: 6
  aware:
    epochs: 30
    learning_rate: 0.004

hardware:
  part: xcku115-flvb2104-2-e
  clock_ns: 5
  # A streaming core's time follows each graph's own size, so spare capacity costs only some memory.
  max_nodes: 256
  max_edges: 1024
  timed_graph: [28, 37]
  lanes: 5
  hls: {style: stream}
