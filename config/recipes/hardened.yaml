# Trains `aerial-robust` on, against pixel attacks, patches and weather at once. It is sized for a GPU, but has run only on a CPU, with the flags in that model's card.
# Add --camouflage to train against paint too.
train:
  model: aerial-robust
  teacher: aerial
  val_split: ""  # clips split off the training images choose the weights
  holdout: 0.03
  crop: 320
  wide_every: 4
  batch: 160
  echo: true
  epochs: 1000
  focus: 0.75
  balance: 0.5
  mosaic: 0.6
  zoom: 0.4
  close_ups: 0.12
  turn: 0.15
  optimizer: muon
  lr: 0.005
  weight_decay: 0.04
  class_gain: 1.25
  # Of each batch, the first images get a patch, the next an attack, and the last a corruption.
  patch_share: 0.06
  adversarial: pgd
  steps: 2
  objective: [scores, loss, class]
  eps: 5/255  # two steps need more room than the 4/255 that twenty will be given
  adversarial_share: 0.7
  ramp: 0
  corruption: [haze, rain, snow, dusk, motion-blur, defocus, downlink]
  corruption_share: 0.33
  camouflage_share: 0.05
  pattern_steps: 1
  pattern_life: 120
