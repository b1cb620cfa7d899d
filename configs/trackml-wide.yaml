# A wide network for a coprocessor, on whole events through OpenCL.
extends: trackml-gnn.yaml
name: trackml-wide

pixels:
  phi_sectors: 1
  eta_sectors: 1

network:
  encoder_units: []
  edge_units: [250, 250, 250, 1]
  node_units: [200, 200, 3]
  output_units: [250, 250, 250]
  final_relu: false   # a ReLU on a message of one number can shut it for good

training:
  epochs: 30
  batch_size: 1
  learning_rate: 0.001
  decay: 0.9
  starts: 1

quantization:
  skip: true
  bits: null
  aware:
    epochs: 0

hardware:
  backends: [opencl]
