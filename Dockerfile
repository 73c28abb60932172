# This image has not been built yet.
FROM ros:jazzy-ros-base

COPY . /ws/src/physfusion_ros
WORKDIR /ws
SHELL ["/bin/bash", "-c"]
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv \
    && rosdep update \
    && rosdep install -y --from-paths src --ignore-src \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/physfusion/bin:$PATH
RUN /usr/bin/python3 -m venv --system-site-packages /opt/physfusion \
    && pip install --no-cache-dir "numpy<2" ./src/physfusion_ros \
    && pip uninstall -y physfusion_ros \
    && source /opt/ros/jazzy/setup.bash \
    && colcon build \
    && source install/setup.bash \
    && physfusion export --out /tmp/physfusion.onnx

ENTRYPOINT ["/bin/bash", "-c", "source /ws/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "physfusion_ros", "usv.launch.py"]
