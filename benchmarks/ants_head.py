"""The peer's work on one head: python ants_head.py SCAN MASK TEMPLATE FOLDER.

It runs in ANTsPy's own environment. It is handed the mask, and writes only its transforms.
"""

import sys

import ants

scan, mask, template = map(ants.image_read, sys.argv[1:4])
brain = ants.n4_bias_field_correction(scan, mask) * mask
warp = ants.registration(template, brain, "SyN", outprefix=f"{sys.argv[4]}/")
ants.atropos(brain, mask, m="[0.2,1x1x1]")  # the default, spelt for three dimensions
ants.create_jacobian_determinant_image(template, warp["fwdtransforms"][0])
