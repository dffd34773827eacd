"""gensim's skip-gram as a whole process: CORPUS OUTPUT SETTINGS_AS_JSON."""

import json
import sys

from gensim.models import Word2Vec

if __name__ == "__main__":
    corpus, output, settings = sys.argv[1:]
    model = Word2Vec(corpus_file=corpus, sg=1, **json.loads(settings))
    model.wv.save_word2vec_format(output)
