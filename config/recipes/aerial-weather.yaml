# Trains `aerial` on, in bad weather. Its card is src/keensight/models/aerial.md.
train:
  model: aerial
  teacher: aerial  # its answers on the clean images keep it from forgetting those
  teacher_gain: 2
  val_split: ""  # clips split off the training images choose the weights
  holdout: 0.04
  crop: 256
  wide_every: 4
  batch: 24
  epochs: 200
  focus: 0.75
  balance: 0.5
  mosaic: 0.6
  zoom: 0.4
  close_ups: 0.12
  turn: 0.15
  optimizer: muon
  lr: 0.0009
  weight_decay: 0.05
  class_gain: 1.25
  # Glare and a dirty lens are left out, to show whether it copes with what it has not met.
  corruption: [haze, rain, snow, dusk, motion-blur, defocus, downlink]
  corruption_share: 0.6
  seed: 2
