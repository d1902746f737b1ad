"""MotionFill: natural motion between key poses."""

import os

# Torch's threads spin while they wait for each other. When Blender is playing on the same few cores, that makes a
# fill tens of times slower. This must be set before torch is first imported.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("GOMP_SPINCOUNT", "2000")  # on Linux, a very short spin keeps most of the speed
