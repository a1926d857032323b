# VisDrone's classes and COCO's as two, for --class-map. Two- and three-wheelers, which the sets label differently, are ignored.
pedestrian: person
people: person
car: vehicle
van: vehicle
truck: vehicle
bus: vehicle
bicycle: ignore
motor: ignore
tricycle: ignore
awning-tricycle: ignore
