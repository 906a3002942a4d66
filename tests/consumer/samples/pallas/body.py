def add(x_ref, y_ref, sum_ref):
    sum_ref[...] = x_ref[...] + y_ref[...]
