# DATA is the host folder with your model and recordings; it appears as /data.
#   DATA=$PWD MODEL=yolo11n.onnx TOPIC=/camera/image_raw docker compose -f docker/compose.yaml up detector
#   DATA=$PWD MODEL=yolo11n.onnx SOURCE=flight.mp4 docker compose -f docker/compose.yaml run --rm demo
x-keensight: &keensight
  image: keensight
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  volumes:
    - ${DATA:-.}:/data
    - cache:/cache
  environment:
    - ROS_DOMAIN_ID

services:
  # Hears a camera on the host, through the host's loopback and shared memory.
  detector:
    <<: *keensight
    network_mode: host
    ipc: host
    command: [keensight, run, detector, --model, "${MODEL:-yolo11n.onnx}", --topic, "${TOPIC:-/image}"]

  # Self-contained. Docker's default of 64 MB of shared memory is too small for large images.
  demo:
    <<: *keensight
    profiles: [demo]
    network_mode: none
    shm_size: 1gb
    command: [keensight, demo, "${SOURCE:-.}", --model, "${MODEL:-yolo11n.onnx}"]

volumes:
  cache:
