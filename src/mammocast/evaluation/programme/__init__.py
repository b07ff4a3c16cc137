"""What AI would do in a screening programme: all screens, reading pathways, supplemental MRI and fairness."""
