# A faster model from a YOLO11 teacher: keensight train DATA --preset fast --teacher MODEL --out DIR
# It makes the shipped `aerial-fast`, whose card is in src/keensight/models.
train:
  fast: true
  int8: true
  teacher_gain: 2
  val_split: ""  # clips split off the training images choose the weights
  holdout: 0.04
  crop: 256
  wide_every: 4
  batch: 16
  epochs: 150
  focus: 0.75
  balance: 0.5
  mosaic: 0.6
  zoom: 0.4
  close_ups: 0.2
  turn: 0.15
  optimizer: muon
  lr: 0.002
  weight_decay: 0.04
  class_gain: 1.25
  corruption: [haze, rain, snow, dusk, motion-blur, defocus, downlink]
  corruption_share: 0.4
