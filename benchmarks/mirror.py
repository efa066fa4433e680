"""A made-up download for `fetch`, served from this machine, so that no network is timed."""

import tarfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np

ARCHIVE = "archive_dartel.tgz"
MAPS, MAP_BYTES = 100, 1_000_000


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def oasis_mirror(folder):
    """Yield its address. The maps are noise, which is as dense as a compressed image."""
    folder.mkdir()
    (folder / "data_usage_agreement.txt").write_text("The terms of made-up data.")
    (folder / "oasis_cross-sectional.csv").write_text("ID,CDR\nOAS1_0001_MR1,0\n")
    rng, noise = np.random.default_rng(0), folder / "noise"
    with tarfile.open(folder / ARCHIVE, "w:gz", compresslevel=1) as archive:
        for visit in (f"OAS1_{number:04d}_MR1" for number in range(MAPS)):
            noise.write_bytes(rng.bytes(MAP_BYTES))
            archive.add(noise, f"{visit}/mwrc1{visit}_mpr_anon_fslswapdim_bet.nii.gz")
    with HTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
