import pytest


@pytest.fixture
def write_table(tmp_path):
    """Return a function that saves a table's text beside the scans a.nii to z.nii."""
    for letter in "abcdefghijklmnopqrstuvwxyz":
        (tmp_path / f"{letter}.nii").write_text(letter)

    def write(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def table_of(write_table):
    """Return a function that saves the given columns, adding IDs, scans and labels if not given."""

    def write(**columns):
        count = len(next(iter(columns.values())))
        columns = {
            "participant_id": [f"p{i}" for i in range(count)],
            "scan": [f"{chr(97 + i)}.nii" for i in range(count)],
            "diagnosis": (["NC", "AD"] * count)[:count],
        } | columns
        columns = {name: cells for name, cells in columns.items() if cells is not None}
        rows = [columns, *zip(*columns.values(), strict=True)]
        return write_table("".join("\t".join(map(str, row)) + "\n" for row in rows), "table.tsv")

    return write
