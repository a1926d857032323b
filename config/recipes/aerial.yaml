# The shipped `aerial`, from random weights. Its card is src/keensight/models/aerial.md.
train:
  model: yolo11n
  scratch: true
  imgsz: 1280
  crop: 256
  wide_every: 4
  batch: 32
  epochs: 170
  focus: 0.75
  balance: 0.5
  mosaic: 0.6
  zoom: 0.35
  close_ups: 0.12
  turn: 0.15
  optimizer: muon
  lr: 0.007
  weight_decay: 0.07
  class_gain: 1.25
