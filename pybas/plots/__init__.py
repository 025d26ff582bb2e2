"""Pictures. These modules import matplotlib, so the rest of pybas imports them on first use."""
