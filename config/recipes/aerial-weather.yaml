# Trains `aerial` on, in bad weather. It is sized for a GPU. Its card is src/keensight/models/aerial.md.
train:
  model: aerial
  val_split: ""  # clips split off the training images choose the weights
  holdout: 0.04
  crop: 320
  wide_every: 4
  batch: 160
  epochs: 1000
  focus: 0.75
  balance: 0.5
  mosaic: 0.6
  zoom: 0.45
  close_ups: 0.18
  turn: 0.25
  optimizer: muon
  lr: 0.005
  weight_decay: 0.06
  class_gain: 1.25
  # Glare and a dirty lens are left out, to show whether it copes with what it has not met.
  corruption: [haze, rain, snow, dusk, motion-blur, defocus, downlink]
  corruption_share: 0.45
  seed: 3
