# One camera, every class. `keensight run detector` and the launch files read this file; copy it to make your own.
# docs/nodes.md lists all the settings.
/**/detector:
  ros__parameters:
    conf: 0.25
    track: true
