"""An exam's results as DICOM objects that join its study."""
