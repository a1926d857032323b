"""The one table of the ways to find people."""

METHODS = {
    # the name for --method: its `localiser.Method` in `methods/`, which is imported only when it is chosen
    "auto": "auto:Auto",
    "colour": "colour:Colour",
    "course": "course:Course",
    "autoencoder": "autoencoder:Autoencoder",
    "anomaly": "anomaly:Anomaly",
    "thermal": "thermal:Thermal",
}
