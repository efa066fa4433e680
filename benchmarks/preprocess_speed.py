"""Time and memory of `preprocess` on raw 1 mm heads, against ANTsPy on the same cores.

The peer is handed our intracranial mask and writes only its transforms. Its batch is scaled from
one head a core or from all threads on one head, whichever is faster, with its start-up paid once.
"""

import argparse
import math
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import nibabel as nib
import pandas as pd
from command import timed, typical
from preprocess_outputs import OASIS_HEADS, output, preprocess, preprocess_command, show

from morphodx.atlas import MNI, template_on, whole_brain_grid
from morphodx.runtime.workers import available_cores

CORES = available_cores()
BATCH = [head for head in OASIS_HEADS if "mpr-3" not in head.name]  # two of each of three people


def ours(scans, jobs):
    with tempfile.TemporaryDirectory() as name:
        return timed([*preprocess_command(scans, Path(name)), "--jobs", jobs])


def distinct_heads(count, scratch):
    """Return copies that differ in their origin, since equal files would share a cache entry."""
    paths = [scratch / f"head-{number}.nii.gz" for number in range(count)]
    for number, path in enumerate(paths):
        image = nib.load(BATCH[number % len(BATCH)])
        moved = nib.affines.from_matvec(image.affine[:3, :3], [number, 0, 0])
        nib.Nifti1Image(image.dataobj, moved, image.header).to_filename(path)
    return paths


def peer_seconds(python, scratch):
    """Return the seconds for one head in a fresh process, and for the batch."""
    heads = BATCH[:CORES]
    folders = preprocess(heads, scratch)["folder"].tolist()
    grid, template = whole_brain_grid(1.5), scratch / "template.nii.gz"
    nib.Nifti1Image(template_on(grid, MNI).t1, grid.vox_to_mm).to_filename(template)

    def run(number, threads=1):
        mask = output(folders[number], "desc-brain_mask.nii.gz")
        script = Path(__file__).with_name("ants_head.py")
        command = [python, script, heads[number], mask, template, tempfile.mkdtemp(dir=scratch)]
        return timed(command, ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS=str(threads))[0]

    start_up = min(timed([python, "-c", "import ants"])[0] for _ in range(2))
    alone = run(0, threads=CORES)
    with ThreadPoolExecutor(CORES) as pool:
        abreast = sum(pool.map(run, range(len(heads)))) / len(heads)
    print(f"ANTsPy, {CORES} cores: {alone:.1f} s with all threads on one head; ", end="")
    print(f"{abreast:.1f} s for {len(heads)} heads side by side; start-up {start_up:.1f} s")
    in_turn = len(BATCH) * (alone - start_up)
    in_rounds = math.ceil(len(BATCH) / CORES) * (abreast - start_up)
    return alone, start_up + min(in_turn, in_rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ants_python", nargs="?", help="a Python with antspyx; else no peer")
    parser.add_argument("--many", type=int, default=24, help="scans in the test of memory")
    options = parser.parse_args()

    ours(BATCH[:1], 1)  # compiles the kernels
    with tempfile.TemporaryDirectory() as name:
        many = distinct_heads(options.many, Path(name))
        cases = [(BATCH[:1], CORES), (BATCH, CORES), (many[:2], 1), (many, 1), (many, CORES)]
        table = pd.DataFrame(
            [
                (len(scans), jobs, *typical(partial(ours, scans, jobs), runs))
                for (scans, jobs), runs in zip(cases, (5, 5, 1, 1, 1), strict=True)
            ],
            columns=["scans", "jobs", "seconds", "peak MB"],
            index=["fresh process", "batch", "memory", "memory, many", "memory, many, all cores"],
        )
        table["s a head"] = table["seconds"] / table["scans"]
        if options.ants_python:
            peer = peer_seconds(options.ants_python, Path(name))
            table["peer seconds"] = pd.Series(peer, index=table.index[:2])
            table["times faster"] = table["peer seconds"] / table["seconds"]
    show("Cold cache, kernels compiled, all files written", table, decimals=1)


if __name__ == "__main__":
    main()
