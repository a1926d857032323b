# A drone's camera: the aerial detector and the person localiser, with positions where there is telemetry.
# With MAVROS and no TF for the camera, add its mount to both nodes. Straight down is [0.0, 0.0, 0.0, 0.0, 90.0, 0.0].
/**/detector:
  ros__parameters:
    track: true
/**/sar:
  ros__parameters:
    method: auto
    max_rate: 5.0  # a person stays in view for seconds, and the detector needs the rest of two cores
