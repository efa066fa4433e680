"""A volume and its geometry: read, write, resample, smooth."""
