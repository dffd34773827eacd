"""gensim's side of the whole-process rows in usage.py: `TASK VECTORS OTHER`."""

import sys

from gensim.models import KeyedVectors

if __name__ == "__main__":
    task, path, other = sys.argv[1:]
    if task == "neighbors":
        print(KeyedVectors.load(path, mmap="r").most_similar(other))
    elif task == "analogy":
        print(KeyedVectors.load_word2vec_format(path).evaluate_word_analogies(other)[0])
    else:
        table = KeyedVectors.load_word2vec_format(path)
        table.save_word2vec_format(other, binary=other.endswith(".bin"))
