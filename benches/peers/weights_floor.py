"""The least seconds that a token can take, for a model of this many bytes in 16 bits, by NumPy on all cores."""

import json
import sys
from timeit import repeat

import numpy as np

size, width = int(sys.argv[1]), 1024
# Writing a token reads every weight from memory once.
matrix, vector = np.ones((size // 4 // width, width), np.float32), np.ones(width, np.float32)
writing = min(repeat(lambda: matrix @ vector, number=1, repeat=9))
# Reading a prompt is bound by arithmetic: a multiplication and an addition for each weight and token.
square = np.ones((width, width), np.float32)
reading = min(repeat(lambda: square @ square, number=1, repeat=9)) / width**3 * size / 2
print(json.dumps({"writing": writing, "reading": reading}))
