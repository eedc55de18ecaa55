"""Files of scenes and boxes: our scene files, and COCO JSON."""
