import nibabel as nib
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from morphodx.image.files import read_volume
from morphodx.image.volume import Grid, Volume
from morphodx.preprocess.repeat_fit import Sketch, fit_repeat
from morphodx.preprocess.repeats import MIN_LIKENESS
from morphodx.preprocess.sources import read_source, source_of
from morphodx.runtime.errors import ScanError


def centred_grid(shape, axes, centre_mm=(0, 0, 0)):
    vox_to_mm = np.eye(4)
    vox_to_mm[:3, :3] = axes
    vox_to_mm[:3, 3] = centre_mm - vox_to_mm[:3, :3] @ (np.array(shape) - 1) / 2
    return Grid(shape, vox_to_mm)


PSR = centred_grid((66, 60, 48), [[0, 0, 3], [-2.5, 0, 0], [0, 2.5, 0]])
SHEARED = centred_grid((56, 64, 58), [[-2.6, 0.3, 0], [0, 2.6, 0.2], [0, 0, 2.6]])
CROPPED = centred_grid((60, 66, 36), 2.5 * np.eye(3), (0, 0, 20))


def motion(degrees=(0, 0, 0), shift_mm=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    matrix[:3, 3] = shift_mm
    return matrix


def head(grid, moved=None, *, person=0):
    """An egg with a texture of waves, known at every point, so that nothing is interpolated."""
    to_head = np.eye(4) if moved is None else np.linalg.inv(moved)
    voxels = np.moveaxis(np.indices(grid.shape), 0, -1)
    mm = Grid(grid.shape, to_head @ grid.vox_to_mm).to_mm(voxels).astype(np.float32)
    waves = np.random.default_rng(person).normal(0, 0.13, (3, 16)).astype(np.float32)
    texture = np.sin(mm @ waves + np.arange(16, dtype=np.float32)).sum(axis=-1)
    inside = np.clip(8 * (1 - np.linalg.norm(mm / [52, 66, 56], axis=-1)), 0, 1)
    return Volume((5 + inside * (100 + 8 * texture)).astype(np.float32), grid)


def save(folder, run, data, grid=PSR):
    nib.save(nib.Nifti1Image(data.astype(np.float32), grid.vox_to_mm), folder / f"run-{run}.nii")


@pytest.mark.parametrize(
    ("first_grid", "grid", "moved", "header_shift_mm"),
    [
        (PSR, PSR, motion((1, -0.5, 2), (0.7, -1.2, 0.4)), 0),
        (PSR, SHEARED, motion((8, -5, 10), (4, -6, 5)), 0),
        (SHEARED, PSR, motion((-6, 3, 4), (2, 3, -1)), 150),
        (PSR, CROPPED, motion((3, 2, -2), (1, 2, 1)), 0),
        (CROPPED, PSR, motion((3, 2, -2), (1, 2, 1)), 0),
    ],
)
def test_a_known_motion_is_found_whatever_the_grid_gain_and_shading(
    rng, first_grid, grid, moved, header_shift_mm
):
    shading = np.linspace(0.85, 1.15, grid.shape[1])[:, None]
    data = 17 * (head(grid, moved).data * shading + rng.normal(0, 3, grid.shape))
    header = motion(shift_mm=[header_shift_mm] * 3)
    repeat = Volume(data.astype(np.float32), Grid(grid.shape, header @ grid.vox_to_mm))

    fit = fit_repeat(Sketch.of(head(first_grid)), Sketch.of(repeat))

    points = np.vstack([rng.uniform(-40, 40, (3, 50)), np.ones(50)])
    error_mm = np.linalg.norm((fit.first_mm_to_repeat_mm - header @ moved) @ points, axis=0)
    assert error_mm.max() < 0.25
    assert fit.gain == pytest.approx(1 / 17, rel=0.03)
    assert fit.likeness > 0.9


def test_the_mean_has_less_noise_on_the_firsts_grid_and_scale(tmp_path, rng):
    takes = [(PSR, None, 1), (SHEARED, motion((3, 0, 1), (2, 1, 0)), 4), (CROPPED, None, 0.3)]
    for run, (grid, moved, gain) in enumerate(takes, 1):
        save(tmp_path, run, gain * (head(grid, moved).data + rng.normal(0, 8, grid.shape)), grid)

    scan = read_source(source_of(tmp_path))

    truth = head(PSR).data
    error = (scan.volume.data - truth)[truth > 50]
    assert scan.volume.grid.matches(PSR)
    assert (scan.notes[0].count(".nii"), scan.warnings) == (3, ())
    assert abs(error.mean()) < 1
    assert error.std() < 8 / np.sqrt(2)


def test_erased_voxels_neither_return_nor_darken_the_mean(tmp_path):
    truth = head(PSR).data
    first, second = truth.copy(), truth.copy()
    first[:20], second[-20:] = 0, 0
    save(tmp_path, 1, first)
    save(tmp_path, 2, second)

    np.testing.assert_allclose(
        read_source(source_of(tmp_path)).volume.data[:45], first[:45], atol=2
    )
    np.testing.assert_allclose(
        read_source(source_of(tmp_path)).volume.data[47:], first[47:], atol=2
    )


@pytest.mark.parametrize("odd_run", [1, 3])
@pytest.mark.parametrize("odd", ["person", "mirror", "contrast", "noise", "blank", "cut"])
def test_the_odd_file_is_left_out_and_named(tmp_path, rng, odd, odd_run):
    truth = head(PSR).data
    for run in (1, 2, 3):
        save(tmp_path, run, truth)
    others = {
        "person": head(PSR, person=1).data,
        "mirror": truth[..., ::-1],
        "contrast": np.where(truth > 6, 220 - truth, truth),
        "noise": rng.uniform(0, 100, PSR.shape),
    }
    save(tmp_path, odd_run, others.get(odd, 0 * truth))
    if odd == "cut":
        file = tmp_path / f"run-{odd_run}.nii"
        file.write_bytes(file.read_bytes()[:9000])

    scan = read_source(source_of(tmp_path))

    (warning,) = scan.warnings
    assert f"run-{odd_run}.nii was left out" in warning
    assert scan.notes[0].count(".nii") == 2
    np.testing.assert_allclose(scan.volume.data, truth - truth.min(), atol=0.5)


def test_with_no_usable_repeat_the_scan_fails(tmp_path):
    for run in (1, 2):
        (tmp_path / f"run-{run}.nii").touch()

    with pytest.raises(ScanError, match=r"run-1\.nii: the file is empty"):
        read_source(source_of(tmp_path))


def test_real_repeats_agree_and_two_people_do_not(data_dir):
    files = sorted(data_dir.glob("oasis1_raw/*/*.nii.gz"))
    first, repeat, other = (Sketch.of(read_volume(files[n]).transposed()) for n in (3, 4, 6))

    assert fit_repeat(first, repeat).likeness > MIN_LIKENESS + 0.2
    assert fit_repeat(first, other).likeness < MIN_LIKENESS - 0.2
