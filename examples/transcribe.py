"""From WAV files to text, with wav2vec 2.0 and a language model.

    pip install torch transformers
    bornlm train sentences.txt -o words.bornlm
    python examples/transcribe.py words.bornlm speech.wav

With --save it also writes what `bornlm decode` reads, so that other settings can be tried without the acoustic model.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
from scipy.io import wavfile
from scipy.signal import resample_poly
from transformers import AutoModelForCTC, AutoProcessor

from bornlm.speech import Decoder

arguments = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
arguments.add_argument("model", help="a bornlm model or an ARPA file")
arguments.add_argument("wavs", nargs="+", type=Path)
arguments.add_argument("--acoustic", default="facebook/wav2vec2-base-960h", help="any CTC model of transformers")
arguments.add_argument("--save", type=Path, metavar="FOLDER", help="where to write emissions.npz and vocab.json")
options = arguments.parse_args()

processor = AutoProcessor.from_pretrained(options.acoustic)
acoustic_model = AutoModelForCTC.from_pretrained(options.acoustic).eval()
vocabulary, wanted_rate = processor.tokenizer.get_vocab(), processor.feature_extractor.sampling_rate
decoder = Decoder(options.model, vocabulary)

emissions = {}
for path in options.wavs:
    rate, samples = wavfile.read(path)
    mono = samples.reshape(len(samples), -1).mean(1)  # the processor evens out the loudness
    inputs = processor(resample_poly(mono, wanted_rate, rate), sampling_rate=wanted_rate, return_tensors="pt")
    with torch.inference_mode():
        logits = acoustic_model(**inputs).logits[0]
    emissions["_".join(path.stem.split())] = logits.numpy()
    transcript = decoder.decode(logits)
    print(f"{path}\n  with no model: {decoder.greedy(logits)}\n  with the model: {transcript.text}")
    for word in transcript.words:
        print(f"  {word.start:6.2f} {word.end:6.2f}  {word.confidence:4.0%}  {word.text}")

if options.save:
    options.save.mkdir(parents=True, exist_ok=True)
    np.savez(options.save / "emissions.npz", **emissions)
    (options.save / "vocab.json").write_text(json.dumps(vocabulary), encoding="utf-8")
