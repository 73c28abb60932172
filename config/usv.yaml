# A starting point for params_file:=. docs/parameters.md lists every parameter.
/**/physfusion:
  ros__parameters:
    boat:
      bow_m: 1.0
      stern_m: 1.0
      beam_m: 1.2
      air_draught_m: 3.0
    radar:
      fov_deg: 110.0
    safety:
      required: [radar]
