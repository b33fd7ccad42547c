"""A scene is one table of floats, so that a whole batch reaches the GPU as one array. These are its rows and columns.

The object's frame has +Y up, and most shapes are symmetric about Z = 0. The camera's cube has +X right, +Y up and +Z
towards the camera, and spans -1 to 1. The ray through (u, v) of the image, both from -1 to 1, passes through
(u, v) * window * (1 - perspective * z) at height z. So a perspective of 0 is orthographic.
"""

MOST_PARTS, LAMP_COUNT, MATERIAL_COUNT, LAYER_COUNT = 48, 3, 5, 3

# Rows. The parts come first.
SHAPE, CAMERA, SKY, LAMPS = range(MOST_PARTS, MOST_PARTS + 4)
MATERIALS = LAMPS + LAMP_COUNT
ROWS, COLUMNS = MATERIALS + MATERIAL_COUNT, 36

# A part, and the camera. Three rows of axes begin at AXES; what SIZES holds depends on the part's kind.
AXES, CENTRE = 0, 9
KIND, CARVES, MATERIAL, BLEND, REACH, SIZES = range(12, 18)
BLOCK, LIMB, ARC, TURNED, LOFT = range(5)
HALF, WINDOW, PERSPECTIVE = range(12, 15)

# The shape as a whole. It has a CENTRE and a REACH too.
PART_COUNT, LUMPINESS, LUMP_FREQUENCY, MIRRORED_PAINT = range(4)

# The sky, and a lamp. Colours are linear, and take three columns.
ABOVE, BELOW, OCCLUSION, UNLIT, SALT = 0, 3, 6, 7, 8
COLOUR, DIRECTION, WIDTH = 0, 3, 6

# A material begins with its COLOUR, and so does each layer of paint on it.
GLOSS, SHARPNESS, METAL, BUMPINESS, BUMP_FREQUENCY, MOTTLE, LAYERS = range(3, 10)
PATTERN, FREQUENCY, COVER, CRISPNESS, LAYER_SALT, LAYER_COLUMNS = range(3, 9)
BLOTS, STRIPES, SPOTS, PANELS, WRITING, DIP, TILES, PICTURE = range(8)

IMAGE = 128  # pixels a side that the network gets
CELLS = 64  # a side of its volume, and of its views
RENDERED = 3 * CELLS
FILL = 0.89  # the share of the image that the outline spans, and of the cube that the object spans
BAND = 0.08  # the distance from the surface within which a volume records it
