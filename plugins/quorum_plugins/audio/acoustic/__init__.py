"""The papers' kind of features: descriptors of each short frame, summed up over time by functionals.

A contour is one descriptor over time. Nothing here calls BLAS, whose threads would compete with the caller's.
"""
