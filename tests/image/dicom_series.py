"""Write small MR series whose voxels and geometry are known."""

import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import (
    EnhancedMRImageStorage,
    ExplicitVRLittleEndian,
    MRImageStorage,
    generate_uid,
)
from scipy.spatial.transform import Rotation

NAME, PATIENT_ID = "Quillfeather^Zebedee", "ZQ90417"
SHAPE = (14, 12, 40)  # columns, rows, slices

# Oblique and sagittal, in DICOM's LPS millimetres.
_AXES = Rotation.from_euler("xyz", [6, -4, 9], degrees=True).as_matrix() @ np.array(
    [[0, 0, -1], [1, 0, 0], [0, -1, 0]]
)
_ORIGIN = np.array([31.0, -12.0, 8.0])


def voxels(shape=SHAPE, seed=0):
    return np.random.default_rng(seed).integers(1, 2000, shape).astype(np.uint16)


def vox_to_ras(spacing=(1.0, 1.5, 2.0)):
    matrix = np.eye(4)
    matrix[:3] = np.diag([-1, -1, 1]) @ np.column_stack([_AXES * spacing, _ORIGIN])
    return matrix


def write_classic(folder, data=None, *, spacing=(1.0, 1.5, 2.0), times=1, **tags):
    """Return the files in slice order. Their names follow no order."""
    data = voxels() if data is None else data
    folder.mkdir(parents=True, exist_ok=True)
    files = []
    for index in range(times * data.shape[2]):
        k = index % data.shape[2]
        dataset = _dataset(MRImageStorage, data, index, tags)
        dataset.update(_place(k, spacing))
        dataset.update(_item(**tags))
        dataset.PixelData = data[..., k].T.tobytes()
        files.append(folder / dataset.SOPInstanceUID[-12:].replace(".", ""))
        dataset.save_as(files[-1], enforce_file_format=True)
    return files


def write_enhanced(file, data=None, *, slices=None, spacing=(1.0, 1.5, 2.0), **tags):
    data = voxels() if data is None else data
    slices = list(range(data.shape[2]) if slices is None else slices)
    dataset = _dataset(EnhancedMRImageStorage, data, 0, tags)
    dataset.NumberOfFrames = len(slices)
    first = _place(0, spacing)
    dataset.SharedFunctionalGroupsSequence = [
        _item(
            PlaneOrientationSequence=[_item(ImageOrientationPatient=first.ImageOrientationPatient)],
            PixelMeasuresSequence=[
                _item(PixelSpacing=first.PixelSpacing, SliceThickness=spacing[2])
            ],
        )
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        _item(
            FrameContentSequence=[
                _item(InStackPositionNumber=k + 1, DimensionIndexValues=[1, k + 1])
            ],
            PlanePositionSequence=[
                _item(ImagePositionPatient=_place(k, spacing).ImagePositionPatient)
            ],
        )
        for k in slices
    ]
    dataset.PixelData = data[..., slices].T.tobytes()
    file.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(file, enforce_file_format=True)
    return file


def _item(**tags):
    dataset = Dataset()
    for name, value in tags.items():
        setattr(dataset, name, value)
    return dataset


def _place(k, spacing):
    return _item(
        ImagePositionPatient=(_ORIGIN + k * spacing[2] * _AXES[:, 2]).round(5).tolist(),
        ImageOrientationPatient=_AXES[:, :2].T.ravel().round(7).tolist(),
        PixelSpacing=[spacing[1], spacing[0]],
        SliceThickness=spacing[2],
    )


def _dataset(sop_class, data, index, tags):
    tags = {
        "PatientName": NAME,
        "PatientID": PATIENT_ID,
        "StudyInstanceUID": "1.2.3",
        "SeriesNumber": 5,
        "SeriesDescription": "t1_mprage_sag",
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "MRAcquisitionType": "3D",
        "EchoTime": 3,
    } | tags
    dataset = _item(
        SOPClassUID=sop_class,
        SOPInstanceUID=generate_uid(entropy_srcs=[repr(tags), str(index)]),
        SeriesInstanceUID=f"{tags['StudyInstanceUID']}.{tags['SeriesNumber']}",
        Modality="MR",
        InstanceNumber=index + 1,
        Columns=data.shape[0],
        Rows=data.shape[1],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=16,
        BitsStored=16,
        HighBit=15,
        PixelRepresentation=0,
    )
    dataset.update(_item(**tags))
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return dataset
