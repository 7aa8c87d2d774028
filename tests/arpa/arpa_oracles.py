"""Random ARPA files, and their scores by the definition of backing off."""

from itertools import product

import numpy as np

# A bigram model that sums to one: P(a | <s>) = P(b | a) = 2/3, and all other symbols share the rest equally.
TINY = """\\data\\
ngram 1=4
ngram 2=2

\\1-grams:
-99\t<s>\t-0.30103
-0.4771213\ta\t-0.30103
-0.4771213\tb
-0.4771213\t</s>

\\2-grams:
-0.1760913\t<s> a
-0.1760913\ta b

\\end\\
"""
TINY_LINES = ["a b", "b", "a a", ""]
TINY_LOGPROBS = np.log([2 / 3 * 2 / 3 / 3, 1 / 6 / 3, 2 / 3 / 6 / 6, 1 / 6])


class RandomArpa:
    """It does not sum to one, and it lacks suffixes. Unless `closed`, it also lacks prefixes, which KenLM refuses."""

    def __init__(self, seed, closed=True):
        random = np.random.default_rng(seed)
        self.order, self.unknown = int(random.integers(1 + closed, 6)), ["<unk>", "<UNK>", None][seed % 3]
        self.words = ["a", "b", "é", "antidisestablishment", "antidisestablishments", "-1"][: random.integers(2, 7)]
        listed = ["<s>", "</s>", *self.words, *filter(None, [self.unknown])]
        in_longer = [word for word in listed if word != self.unknown or seed % 2]
        self.sections = [[(word,) for word in listed]]
        for length in range(2, self.order + 1):
            prefixes = self.sections[-1] if closed else product(in_longer, repeat=length - 1)
            grams = [(*prefix, word) for prefix in prefixes for word in in_longer if prefix[0] in in_longer]
            grams = [grams[i] for i in random.permutation(len(grams))]
            if closed:  # KenLM has room for only a few missing suffixes
                lacking = [gram for gram in grams if gram[1:] not in self.sections[-1]]
                grams = lacking[: len(self.sections[-1]) // 10] + [gram for gram in grams if gram not in lacking]
            self.sections.append(grams[: min(40, 3 * len(grams) // 4)])
        self.logprobs, self.backoffs = {}, {}
        for gram in (gram for section in self.sections for gram in section):
            self.logprobs[gram] = random.choice(
                [round(random.uniform(-4, -1.5), 5), -99, -np.inf], p=[0.94, 0.04, 0.02]
            )
            if len(gram) < self.order and random.random() < 0.7:
                self.backoffs[gram] = round(random.uniform(-1.5, 0.3), 5)
        choices = [*self.words, "unseen"]
        self.lines = [" ".join(random.choice(choices, random.integers(8))) for _ in range(60)]
        self.lines += [" ".join(w for w in gram if w in self.words) for gram in self.sections[-1]]

    def text(self):
        lines = ["\\data\\", *(f"ngram {n}={len(grams)}" for n, grams in enumerate(self.sections, 1))]
        for n, grams in enumerate(self.sections, 1):
            lines += ["", f"\\{n}-grams:"]
            for gram in grams:
                backoff = f"\t{self.backoffs[gram]}" if gram in self.backoffs else ""
                lines.append(f"{self.logprobs[gram]}\t{' '.join(gram)}{backoff}")
        return "\n".join([*lines, "", "\\end\\", ""])

    def log10(self, history, word):
        if (*history, word) in self.logprobs:
            return self.logprobs[*history, word]
        return self.backoffs.get(history, 0) + self.log10(history[1:], word) if history else -100

    def token_logprobs(self):
        scores = []
        for line in self.lines:
            words = ("<s>", *(word if word in self.words else self.unknown for word in line.split()), "</s>")
            scores += [self.log10(words[:t], words[t]) for t in range(1, len(words))]
        return np.log(10) * np.array(scores)


def token_logprobs(model, lines):
    return -np.concatenate(model.surprisal(lines))


def kenlm_logprobs(path, lines):
    import kenlm

    config = kenlm.Config()
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    model = kenlm.Model(str(path), config)
    return np.log(10) * np.array([score for line in lines for score, _, _ in model.full_scores(line)])
