"""An autopilot's telemetry: live over MAVLink, or from its logs."""
