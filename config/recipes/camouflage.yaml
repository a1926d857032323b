# Hardening against camouflage, which `keensight train --camouflage` takes unless another preset is named.
# Small steps, fixed batch norms and the model's own answers keep what it knows of ordinary images.
train:
  teacher: itself
  teacher_gain: 10
  freeze_norms: true
  crop: 320
  wide_every: 4
  batch: 12
  epochs: 100000
  minutes: 10
  mosaic: 0.6
  zoom: 0.5
  lr: 0.00012
  weight_decay: 0
