# Build from the repository's root: docker compose -f docker/compose.yaml build
FROM ros:jazzy-ros-base

RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv ros-jazzy-vision-msgs libllvm18 \
    && rm -rf /var/lib/apt/lists/*

# ROS's own Python packages stay visible, and ours shadow the older ones that Ubuntu ships.
RUN python3 -m venv --system-site-packages /opt/venv
ENV PATH=/opt/venv/bin:$PATH KEENSIGHT_CACHE=/cache

# Pass EXTRAS=[train] for an image that also converts .pt and hub models.
ARG EXTRAS=""
COPY . /opt/keensight
RUN pip install --no-cache-dir -c /opt/keensight/constraints.txt "/opt/keensight${EXTRAS}"

# The wheel installs the ament index, launch files and executables, so the venv is a ROS prefix.
ENV AMENT_PREFIX_PATH=/opt/venv
WORKDIR /data
CMD ["keensight", "run", "detector"]
