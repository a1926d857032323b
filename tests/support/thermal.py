"""A white-hot picture, as other thermal cameras would deliver it."""

import cv2
import numpy as np


def compressed(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 90])[1], cv2.IMREAD_COLOR)


def with_overlay(grey):
    image = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    height, width = grey.shape
    cv2.drawMarker(image, (width // 2, height // 2), (0, 255, 0), cv2.MARKER_CROSS, 60, 2)
    cv2.putText(image, "REC", (15, 35), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (0, 0, 255), 2)
    return image


def in_own_palette(grey):
    """One that the search has no table of: navy, teal, yellow, red, white."""
    stops = np.array([(90, 0, 0), (170, 150, 0), (0, 230, 240), (0, 0, 235), (255, 255, 255)])
    ramp = np.column_stack([np.interp(range(256), (0, 70, 150, 215, 255), channel) for channel in stops.T])
    return ramp.astype(np.uint8)[grey]


DELIVERIES = {
    "white-hot": lambda grey: grey,
    "black-hot": lambda grey: 255 - grey,
    "inferno": lambda grey: cv2.applyColorMap(grey, cv2.COLORMAP_INFERNO),
    "jet": lambda grey: cv2.applyColorMap(grey, cv2.COLORMAP_JET),
    "colour palette": in_own_palette,
    "overlay": with_overlay,
}
