"""CTC prefix beam search.

| Job | Files |
|---|---|
| Input | `files` reads it; `tokens` and `emissions` say what an acoustic model's columns and numbers mean |
| The model | `language` holds it, and `alphabet` matches its symbols to the tokens |
| What may be written | `lexicon`, `unknown_words`, `hotwords` and `grammar` make arrays, which `rules` gathers |
| Kernels | `writing` scores the text that a token adds, `frames` extends the hypotheses, and `ctc_beam` prunes them |
| Driving them | `search` runs one utterance, `transcripts` reads its result, and `searcher` runs many |
| What users hold | `decoder` and `stream`; `weights` tunes a decoder; `pyctcdecode` is that library's interface |
"""
