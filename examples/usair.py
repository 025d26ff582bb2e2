"""Which of six variables explain sulphur dioxide in 41 US cities?"""

import pybas

fit = pybas.bas_lm(
    "log(SO2) ~ temp + log(mfgfirms) + log(popn) + wind + precip + raindays",
    data=pybas.datasets.usair(),
    prior="JZS",
    alpha=41,
    n_models=2**6,
    modelprior=pybas.uniform(),
    method="deterministic",
)
print(fit.summary(n_models=4).to_string(float_format="{:.8f}".format, na_rep=""))
