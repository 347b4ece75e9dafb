"""Drell-Yan at NLO QCD with lepton cuts, and its LO EFT factors."""
