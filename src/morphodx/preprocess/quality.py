"""Judge whether what was found in a head can be trusted."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from morphodx.preprocess.anatomy import Anatomy
from morphodx.preprocess.priors import Priors

if TYPE_CHECKING:
    from morphodx.preprocess.sources import Scan


@dataclass(frozen=True)
class Verdict:
    qc: Literal["pass", "warn", "fail"]
    reason: str | None = None  # None for a plain pass
    template_fit: float = math.nan  # to rank by: 1 at best, NaN if the scan was not registered


def judge(scan: "Scan", anatomy: Anatomy, priors: Priors) -> Verdict:
    fit = anatomy.measures["affine_fit"]
    if fit < 0.5:
        return Verdict("fail", "no brain was found in it", fit)
    return Verdict("warn" if scan.warnings else "pass", "; ".join(scan.warnings) or None, fit)
