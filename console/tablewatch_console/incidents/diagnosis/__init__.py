"""The lookups and the output of `impact` and `triage`."""
