"""DICOM: pydicom reads the headers, a stated rule picks the T1, and dcm2niix converts it."""
