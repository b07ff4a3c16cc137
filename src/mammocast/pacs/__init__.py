"""Finding, fetching and sending studies, by DIMSE and DICOMweb."""
