"""What weather, light, the lens and the radio link do to a picture.

Each takes an 8-bit RGB image, a strength (1 is mild, 2 middling, 3 severe; training draws the values between) and a
random generator. Lengths are in pixels of the network's input.
"""
