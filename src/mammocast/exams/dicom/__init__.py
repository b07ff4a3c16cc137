"""Reading DICOM headers and pixel data."""
