# One object. Axes are the header's frame without roll and pitch: x ahead, y to port, z up.

uint64 id                       # never reused; the same as in the detections
string class_name               # "unknown" for an obstacle that the network has not named
float32 score
bool camera                     # the sensors that have measured it lately
bool radar
uint64 aboard                   # a sailor's craft, whose motion the sailor shares; else 0

# Degrees clockwise, from 0 to 360; -1 when unknown.
float32 relative_bearing_deg    # from the bow
float32 true_bearing_deg        # from north
float32 course_deg              # from north

# Without a position, the scalars below are -1 and the vectors zero.
bool has_position
geometry_msgs/Point position    # m
geometry_msgs/Vector3 velocity  # m/s
float64[16] covariance          # of x, y, vx, vy, row by row
geometry_msgs/Vector3 extent    # m, of the surface that has been measured
float32 range_m                 # from the frame's origin to the object's middle
float32 clearance_m             # hull to hull
float32 speed_mps
float32 cpa_m                   # closest point of approach, hull to hull
float32 tcpa_s                  # time until then; 0 for an object that is drawing away
