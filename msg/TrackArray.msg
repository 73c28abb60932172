std_msgs/Header header
string motion_source  # odometry, imu+gps, imu, doppler or none
bool over_ground      # whether velocities are over ground; else they are relative to the boat
bool camera           # the sensors that are usable now
bool radar
Track[] tracks
