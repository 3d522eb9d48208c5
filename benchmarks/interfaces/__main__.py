"""With another number of Services than 2,000: python -m benchmarks.interfaces COUNT"""

import sys

from benchmarks.interfaces import FEW, measure

measure(sorted({FEW, int(sys.argv[1])}))
