"""The methods of two papers, as parts that `Recipe` puts together.

Hantke, Abstreiter, Cummins and Schuller: Trustability-based dynamic active learning, IEEE Access 6, 2018.
Han, Coutinho, Ruan, Li, Schuller, Yu and Zhu: Semi-supervised active learning, PLoS ONE 11(9), 2016.
"""
