# Around a warp and a block; past two levels of 256 threads; past two levels of 1,024.
cases = [31, 257, 1023, 4099, 20_011, 1_100_003]
