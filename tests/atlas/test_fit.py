import numpy as np
import pytest
from nibabel.affines import from_matvec
from scipy import ndimage

from morphodx.atlas import (
    MIN_TEMPLATE_FIT,
    MNI,
    T88,
    TALAIRACH,
    recognise_space,
    template_fit,
    template_on,
)
from morphodx.cohort.simulate import simulate_scan
from morphodx.image.files import read_volume
from morphodx.image.volume import Grid, Volume

SLAB = Grid((88, 5, 80), from_matvec(np.diag([-2.0, 2, 2]), [87, -33, -70]))


@pytest.fixture(scope="module")
def template():
    return template_on(SLAB, MNI)


@pytest.fixture(scope="module")
def patient():
    return simulate_scan(SLAB, atrophy=1, age=90).data


@pytest.mark.parametrize("space", [MNI, T88, TALAIRACH], ids=lambda space: space.name)
def test_each_space_is_recognised(space):
    mean = np.mean([simulate_scan(SLAB, space, seed=seed).data for seed in range(4)], axis=0)

    found, fit = recognise_space(Volume(mean, SLAB))

    assert found is space
    assert fit == pytest.approx(template_fit(mean, template_on(SLAB, space)))


def test_gain_offset_bias_and_scalp_hardly_matter(template, patient):
    scalp = ~ndimage.binary_dilation(patient > 0, iterations=2)
    head = (patient + 2 * patient.max() * scalp) * np.linspace(0.7, 1.3, SLAB.shape[2])

    fit = template_fit(patient, template)

    assert fit > 2 * MIN_TEMPLATE_FIT
    assert template_fit(1e-4 * head + 3e-2, template) == pytest.approx(fit, abs=0.05)


@pytest.mark.parametrize(
    "spoil",
    [
        np.zeros_like,
        np.ones_like,
        lambda scan: np.random.default_rng(0).random(scan.shape),
        lambda scan: scan > 0,
        lambda scan: scan[:, :, ::-1],
        lambda scan: np.roll(scan, 5, axis=0),
        lambda scan: np.roll(scan, -10, axis=2),
        lambda scan: (scan.max() - scan) * (scan > 0),
    ],
    ids=["empty", "flat", "noise", "mask", "upside-down", "sideways", "lowered", "inverted"],
)
def test_what_is_not_an_aligned_t1_fails(spoil, template, patient):
    assert template_fit(spoil(patient), template) < MIN_TEMPLATE_FIT


def test_a_grid_that_misses_the_brain_fits_no_space(patient):
    far = Grid(SLAB.shape, from_matvec(2 * np.eye(3), [0, 200, 0]))

    assert recognise_space(Volume(patient, far))[1] == 0


def test_every_oasis_slab_and_its_first_slice_fit_t88(data_dir):
    paths = sorted((data_dir / "oasis1_slabs/scans").iterdir())
    grid = read_volume(paths[0]).grid
    slab, plane = template_on(grid, T88), template_on(Grid((176, 1, 176), grid.vox_to_mm), T88)
    total = np.zeros(grid.shape)

    for path in paths:
        data = read_volume(path).data
        total += data
        assert template_fit(data, slab) > MIN_TEMPLATE_FIT, path.name
        assert template_fit(data[:, :1], plane) > MIN_TEMPLATE_FIT, path.name

    assert recognise_space(Volume(total, grid))[0] is T88


def test_raw_heads_fit_no_space(data_dir):
    paths = [
        *sorted((data_dir / "ixi/scans").iterdir())[::22],
        min(data_dir.glob("oasis1_raw/*/*")),
    ]

    assert max(recognise_space(read_volume(path))[1] for path in paths) < MIN_TEMPLATE_FIT
