def doubled(x):
    return 2 * x


def wrong_in_a_corner(x):
    y = 2 * x
    y[5:7, 100:103] += 1
    y[6, 101] += 9
    return y
