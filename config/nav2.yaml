# Nav2 (Jazzy) for a boat of about 2 m at up to 2 m/s. Merge these into your Nav2 parameters.
local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      rolling_window: true
      width: 160
      height: 160
      resolution: 0.5
      footprint: "[[1.0, 0.6], [1.0, -0.6], [-1.0, -0.6], [-1.0, 0.6]]"
      plugins: [obstacle_layer, inflation_layer]
      obstacle_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        # The scan lies in the base frame's plane, which rolls: 80 m out, it is metres off the water.
        min_obstacle_height: -50.0
        max_obstacle_height: 50.0
        observation_sources: physfusion
        physfusion:
          topic: /physfusion/obstacle_scan
          data_type: LaserScan
          marking: true
          clearing: true
          inf_is_valid: true  # clear bins are +inf; unknown ones are NaN and clear nothing
          min_obstacle_height: -50.0
          max_obstacle_height: 50.0
          obstacle_max_range: 80.0
          raytrace_max_range: 90.0
          expected_update_rate: 0.5  # seconds; after that the costmap is not current
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 8.0
        cost_scaling_factor: 0.4

collision_monitor:
  ros__parameters:
    base_frame_id: base_link
    odom_frame_id: odom
    cmd_vel_in_topic: cmd_vel_smoothed
    cmd_vel_out_topic: cmd_vel
    source_timeout: 0.6  # stops the boat when the scan stops
    polygons: [stop, slow]
    stop:
      type: polygon
      points: "[[6.0, 2.0], [6.0, -2.0], [-1.0, -2.0], [-1.0, 2.0]]"
      action_type: stop
      min_points: 1
    slow:
      type: polygon
      points: "[[20.0, 5.0], [20.0, -5.0], [-1.0, -3.0], [-1.0, 3.0]]"
      action_type: slowdown
      slowdown_ratio: 0.4
      min_points: 1
    observation_sources: [physfusion]
    physfusion:
      type: scan
      topic: /physfusion/obstacle_scan
