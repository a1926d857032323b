# The person localiser on one camera, colour or thermal.
/**/sar:
  ros__parameters:
    method: auto
