"""Why a model said so: occlusion maps, node ablation and their figures."""
