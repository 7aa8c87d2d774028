"""The pyctcdecode peer. It needs numpy 1, so speech.py runs this file in another environment.

Arguments: an ARPA file, tokens.txt, a .npz of emissions, alpha and beta. Prints the texts and the CPU seconds as JSON.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from pyctcdecode import build_ctcdecoder

arpa, tokens, emissions, alpha, beta = sys.argv[1:]
labels = Path(tokens).read_text(encoding="utf-8").lower().split()
decoder = build_ctcdecoder(labels, arpa, alpha=float(alpha), beta=float(beta))
arrays = [array.astype(np.float32) for array in np.load(emissions).values()]
began = time.process_time()
texts = [decoder.decode(array) for array in arrays]
print(json.dumps([texts, time.process_time() - began]))
