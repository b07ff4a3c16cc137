"""Where in the breast a finding lies, and which findings in other images show the same lesion."""
