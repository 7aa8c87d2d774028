"""How sounds are written: accents, IPA segments, and which symbols are vowels and consonants."""
