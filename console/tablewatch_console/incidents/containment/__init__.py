"""Keeping wrong data from spreading: warnings downstream, quarantines and gates."""
