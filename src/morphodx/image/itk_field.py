"""Displacement fields in the form that ITK, ANTs and 3D Slicer read."""

import nibabel as nib
import numpy as np

from morphodx.image.files import to_nifti
from morphodx.image.volume import Volume

_RAS_TO_LPS = np.array([-1, -1, 1], np.float32)


def to_itk_field(field_ras_mm: Volume) -> nib.Nifti1Image:
    """Return an (I, J, K, 3) field as an image. Its header is RAS, but ITK's vectors are LPS."""
    vectors = (field_ras_mm.data * _RAS_TO_LPS)[:, :, :, None, :]
    image = to_nifti(Volume(vectors, field_ras_mm.grid), space_code="scanner")
    image.header.set_intent("vector")
    return image
