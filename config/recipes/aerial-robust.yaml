# The first two runs of the shipped `aerial-robust`: `aerial`, hardened with itself as the teacher. Its card is in src/keensight/models.
train:
  model: aerial
  teacher: aerial
  crop: 256
  wide_every: 4
  batch: 32
  epochs: 77
  focus: 0.75
  balance: 0.5
  mosaic: 0.6
  zoom: 0.35
  close_ups: 0.12
  turn: 0.15
  optimizer: muon
  lr: 0.005
  weight_decay: 0.04
  class_gain: 1.25
  adversarial: fast
  eps: 7/255  # one step needs more room than the 4/255 that twenty steps will be given
  ramp: 0.05
  transfer_share: 0.1875
  transfer_eps: 0.1
