"""How often a checker passes a faulty kernel, and how often it fails an honest one.

Each operation has a reference, a function that draws its inputs, and one kernel body with named
points at which it can be changed. Taking one point gives an honest variant or a mutant. The
kernels and their labels are model-labelled: a model wrote them and said which changes are honest,
and `oracle` decides which mutants count.

The third of the operations whose names have the lowest SHA-256 are in `kept_out`. Whoever works on
the checker should read and run only `design`, or the second part stops being a fair test.
"""
