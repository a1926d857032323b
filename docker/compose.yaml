# DATA is the host folder with your model and recordings; it appears as /data.
#   DATA=$PWD MODEL=yolo11n.onnx TOPIC=/camera/image_raw docker compose -f docker/compose.yaml up detector
#   DATA=$PWD MODEL=yolo11n.onnx SOURCE=flight.mp4 docker compose -f docker/compose.yaml run --rm demo
#   DATA=$PWD MODEL=yolo11n.onnx docker compose -f docker/compose.yaml up carla bridge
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
    command: [keensight, run, detector, --model, "${MODEL:-aerial}", --topic, "${TOPIC:-/image}"]

  # Self-contained. Docker's default of 64 MB of shared memory is too small for large images.
  demo:
    <<: *keensight
    profiles: [demo]
    network_mode: none
    shm_size: 1gb
    command: [keensight, demo, "${SOURCE:-.}", --model, "${MODEL:-aerial}"]

  # The official server, which needs an NVIDIA GPU. Its ports open on this machine only.
  carla:
    image: carlasim/carla:0.9.16
    profiles: [carla]
    command: [bash, CarlaUE4.sh, -RenderOffScreen, -nosound]
    ports: ["127.0.0.1:2000-2002:2000-2002"]
    environment:
      - NVIDIA_DRIVER_CAPABILITIES=all
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  # The bridge and the detector on that server. It waits for the server by itself.
  bridge:
    <<: *keensight
    image: keensight-sim
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args: {EXTRAS: "[sim]"}
    profiles: [carla]
    network_mode: host
    ipc: host
    command: [keensight, run, carla, --autopilot, --model, "${MODEL:-yolo11n.onnx}"]

volumes:
  cache:
