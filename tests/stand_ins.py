"""Write simulated stand-ins for the tutorials' data: python tests/stand_ins.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from image.dicom_series import write_classic
from nibabel.affines import from_matvec
from simulated_heads import simulate_head

from morphodx.atlas import T88
from morphodx.cohort.simulate import simulate_cohort
from morphodx.image.files import to_nifti
from morphodx.image.volume import Grid, Volume

SLAB = Grid((80, 4, 72), from_matvec(2 * np.eye(3), (-79, -32, -66)))
HEAD = Grid((88, 92, 70), from_matvec([[0, 0, -2.4], [-2.4, 0, 0], [0, 2.4, 0]]))


def write_slabs(folder, people_per_class=12):
    """Coronal slabs, with a table that has OASIS-1's name and columns."""
    table = simulate_cohort(folder, people_per_class=people_per_class, grid=SLAB, space=T88)
    people = pd.read_csv(table, sep="\t")
    table.unlink()
    columns = {"ID": people.participant_id, "M/F": people.sex, "Age": people.age}
    published = pd.DataFrame(columns).assign(CDR=people.diagnosis.map({"NC": 0, "AD": 1}))
    published.to_csv(folder / "oasis_cross-sectional.csv", index=False)


def write_lab(folder, people=12):
    """Raw heads, their spreadsheet, and one more head as a DICOM series."""
    (folder / "scans").mkdir(parents=True)
    rows = []
    for number in range(1, people + 1):
        name, is_patient = f"simulated-{number:02d}", number % 2 == 1
        head = Volume(_head(number, atrophy=is_patient), HEAD)
        to_nifti(head, space_code=1).to_filename(folder / "scans" / f"{name}_T1.nii.gz")
        rows.append((name, "AD" if is_patient else "Control", 70 + number, "FM"[number % 3 == 0]))
    columns = ["Subject ID", "Group", "Age (years)", "Sex"]
    pd.DataFrame(rows, columns=columns).to_excel(folder / "people.xlsx", index=False)
    # The series' axes run back, down and right.
    voxels = _head(0, atrophy=True)[:, ::-1, ::-1]
    write_classic(folder / "dicom", voxels, spacing=HEAD.spacing_mm)


def _head(seed, *, atrophy):
    return np.rint(simulate_head(HEAD, atrophy=float(atrophy), seed=seed).data).astype(np.uint16)


if __name__ == "__main__":
    write_slabs(Path(sys.argv[1]) / "oasis1")
    write_lab(Path(sys.argv[1]))
