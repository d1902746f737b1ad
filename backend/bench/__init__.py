"""`motionfill bench`: every figure is measured on what the user receives, over the generated frames."""
