"""Every command, in a fresh process and again from Python, beside a peer or a stated baseline.

Each has a cold cache and writes all its files. A fresh process is set beside a fresh process, and
a call from Python beside the same code in this one.
"""

import sys
import tempfile
import time
from itertools import count
from pathlib import Path
from unittest.mock import patch

from command import DATA, MORPHODX, timed
from mirror import ARCHIVE, oasis_mirror
from preprocess_outputs import OASIS_HEADS, dicom_series, output

import morphodx
from morphodx.cohort.simulate import simulate_cohort

READ_AND_WRITE = """
import sys, nibabel as nib
image = nib.load(sys.argv[1])
nib.Nifti1Image(image.get_fdata(dtype="f4"), image.affine).to_filename(sys.argv[2])
"""
READ_TABLE = "import sys, pandas\npandas.read_table(sys.argv[1])"
READ_COHORT = """
import sys, pathlib, nibabel as nib, pandas as pd
for scan in pd.read_table(sys.argv[1])["scan"]:
    nib.load(pathlib.Path(sys.argv[1]).parent / scan).get_fdata(dtype="f4")
"""
UNZIP = "import sys, zipfile\nzipfile.ZipFile(sys.argv[1]).testzip()"
DOWNLOAD = """
import sys, tarfile, urllib.request
address, out = sys.argv[1:]
with tarfile.open(urllib.request.urlretrieve(address, f"{out}.tgz")[0]) as archive:
    archive.extractall(out, filter="data")
"""
ITK_WARP = """
import sys, SimpleITK as sitk
scan, like, transform, out = sys.argv[1:]
image = sitk.ReadImage(scan, sitk.sitkFloat32)
sitk.WriteImage(sitk.Resample(image, sitk.ReadImage(like), sitk.ReadTransform(transform)), out)
"""
ITK_REGISTER = """
import sys, SimpleITK as sitk
images = (sitk.ReadImage(file, sitk.sitkFloat32) for file in sys.argv[1:3])
moving, reference = map(sitk.RescaleIntensity, images)
method = sitk.LevelSetMotionRegistrationFilter()
method.SetNumberOfIterations(200)
method.SetSmoothDisplacementField(True)
sitk.WriteImage(method.Execute(reference, moving), sys.argv[3])
"""


def seconds_of(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def fresh_and_here(code, *arguments):
    """Return the seconds that some code takes in a fresh process, and in this one."""
    fresh_s = timed([sys.executable, "-c", code, *arguments])[0]
    with patch("sys.argv", ["", *map(str, arguments)]):
        exec(code.strip().partition("\n")[0], names := {})  # its imports, off the clock
        return fresh_s, seconds_of(lambda: exec(code, names))


class Bench:
    def __init__(self, scratch):
        self.scratch, self._numbers = scratch, count()

    def new(self, suffix=""):
        return self.scratch / f"{next(self._numbers)}{suffix}"

    def both(self, name, size, inputs, peer_name, peer_s, **options):
        """Yield the command's row and the function's. `out` and `cache` are then the command's."""
        has_cache = name not in ("warp", "register", "fetch")

        def fresh():
            places = {"out": self.new(".nii.gz" if name == "warp" else "")}
            return options | places | ({"cache": self.new()} if has_cache else {})

        given, quiet = fresh(), {"progress": False} if has_cache else {}
        self.out, self.cache = given["out"], given.get("cache")
        flags = [part for key, value in given.items() for part in (f"--{key}", value)]
        function = getattr(morphodx, name)
        self.seconds = (
            timed([*MORPHODX, name, *inputs, *flags])[0],
            seconds_of(lambda: function(*inputs, **fresh(), **quiet)),
        )
        titles = f"morphodx {name}", f"morphodx.{name}()"
        for title, ours_s, theirs_s in zip(titles, self.seconds, peer_s, strict=True):
            yield title, size, ours_s, peer_name, theirs_s, ""


def studies(bench, small, slabs):
    for size, table, repeats in (("24 brains, 5 repeats", small, 5), ("193 slabs", slabs, 50)):
        reading = "baseline: read the scans", fresh_and_here(READ_COHORT, table)
        yield from bench.both("run", size, [table], *reading, repeats=repeats)
        places = ["--out", bench.new(), "--cache", bench.cache]
        again_s = timed([*MORPHODX, "run", table, "--repeats", repeats, *places])[0]
        yield "morphodx run, again", size, again_s, "baseline: its first run", bench.seconds[0], ""

    def demo(**environment):
        places = ["--out", bench.new(), "--cache", bench.new()]
        return timed([*MORPHODX, "demo", "--repeats", 1, *places], **environment)[0]

    first_s = demo(NUMBA_CACHE_DIR=str(bench.new()))
    yield "morphodx demo, first run", "1 repeat", first_s, "baseline: compiled", demo(), ""


def small_commands(bench, table, model):
    numpy_s = min(timed([sys.executable, "-c", "import numpy"])[0] for _ in range(5))
    for arguments in (["--help"], ["cache", "--cache", bench.cache]):
        ours_s = min(timed([*MORPHODX, *arguments])[0] for _ in range(5))
        yield f"morphodx {arguments[0]}", "", ours_s, "baseline: import numpy", numpy_s, ""
    name, (fresh_s, here_s) = "baseline: pandas reads it", fresh_and_here(READ_TABLE, table)
    yield "morphodx inspect", "193 rows", timed([*MORPHODX, "inspect", table])[0], name, fresh_s, ""
    ours_s = seconds_of(lambda: morphodx.inspect(table))
    yield "morphodx.inspect()", "193 rows", ours_s, name, here_s, ""
    ours_s, unzip_s = (
        seconds_of(lambda: morphodx.load_model(model)),
        fresh_and_here(UNZIP, model)[1],
    )
    yield "morphodx.load_model()", "whole brain", ours_s, "baseline: unzip it", unzip_s, ""


def head_model(bench):
    """Return a model of raw heads, from few enough of them to be quick."""
    rows = morphodx.inspect(DATA / "ixi/participants.tsv", label="group").scans
    rows.groupby("label").head(10).to_csv(table := bench.new(".csv"), index=False)
    options = {"recipes": "auto", "repeats": 1, "cache": bench.new(), "progress": False}
    morphodx.run(table, study := bench.new(), label="label", **options)
    return study / "model.morphodx"


def heads(bench, model):
    small = sorted(DATA.glob("ixi/scans/*.nii.gz"))[-1]
    cases = ("2 mm head", small, small), ("1 mm DICOM", dicom_series(bench.scratch), OASIS_HEADS[0])
    for size, scan, of_that_size in cases:
        copying_s = fresh_and_here(READ_AND_WRITE, of_that_size, bench.new(".nii.gz"))
        yield from bench.both("preprocess", size, [scan], "baseline: copy a head", copying_s)
        (transform,) = bench.out.glob("*/*_xfm.h5")
        yield from bench.both("predict", size, [model, scan], "baseline: preprocess", bench.seconds)
        native, like = (
            output(transform.parent, "desc-preproc_T1w.nii.gz", in_template=is_warped)
            for is_warped in (False, True)
        )
        itk_s = fresh_and_here(ITK_WARP, native, like, transform, bench.new(".nii.gz"))
        options = {"transform": transform, "to": "template"}
        yield from bench.both("warp", size, [native], "SimpleITK", itk_s, **options)


def pairs(bench, small, slabs):
    for size, table in (("two brains, 3 mm", small), ("two slabs", slabs)):
        pair = morphodx.inspect(table).scans["scan"].iloc[[0, -1]].tolist()
        itk_s = fresh_and_here(ITK_REGISTER, *pair, bench.new(".nii.gz"))
        yield from bench.both("register", size, pair, "SimpleITK's level set alone", itk_s)


def downloads(bench):
    with oasis_mirror(bench.new()) as url:
        plain_s = fresh_and_here(DOWNLOAD, f"{url}/{ARCHIVE}", bench.new())
        peer = "baseline: download and unpack", plain_s
        yield from bench.both("fetch", "100 MB, served locally", ["oasis-vbm"], *peer, url=url)


def rows():
    with tempfile.TemporaryDirectory() as name:
        bench, slabs = Bench(Path(name)), DATA / "oasis1_slabs/any_dementia.tsv"
        small = simulate_cohort(bench.new(), people_per_class=12, spacing_mm=3.0)
        model = head_model(bench)
        yield from heads(bench, model)
        yield from pairs(bench, small, slabs)
        yield from studies(bench, small, slabs)
        yield from small_commands(bench, slabs, model)
        yield from downloads(bench)
