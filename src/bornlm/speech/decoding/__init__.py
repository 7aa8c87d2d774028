"""CTC prefix beam search.

| Job | Files |
|---|---|
| Input | `files` reads it; `tokens` and `emissions` say what an acoustic model's columns and numbers mean |
| Rules, as arrays | `alphabet` matches tokens to a model; `lexicon`, `unknown_words`, `hotwords` and `grammar` |
| Kernels | `writing` scores the text that a token adds, and `frames` is the search |
| Driving them | `search` runs one utterance, `transcripts` reads its result, and `decoder` is what users hold |
| On top | `weights` tunes a decoder, and `pyctcdecode` gives it that library's interface |
"""
