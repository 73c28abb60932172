"""ROS messages to frames, live or from a bag. Messages are read by their fields, so no ROS is needed."""
