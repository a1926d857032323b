# One camera, every class. `keensight run detector` and the launch files read this file; copy it to make your own.
# docs/settings.md lists all the settings.
/**/detector:
  ros__parameters:
    track: true
