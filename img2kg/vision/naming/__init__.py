"""Words for what SigLIP's vectors show: concepts for a photo, and a class for a box."""
