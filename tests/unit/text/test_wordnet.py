from collections import defaultdict
from copy import copy

from nltk.corpus.reader.wordnet import ADJ, WordNetCorpusReader


def test_lazy_lemma_index_matches_the_adjective_index_of_nltk(wordnet):
    reader = copy(wordnet)
    reader._FILEMAP = {ADJ: "adj"}  # Adjectives are the only words with satellite synsets.
    reader._lemma_pos_offset_map = expected = defaultdict(dict)
    WordNetCorpusReader._scan_satellites(reader)
    WordNetCorpusReader._load_lemma_pos_offset_map(reader)

    actual = wordnet._lemma_pos_offset_map
    assert len(expected) > 20_000
    assert all(actual[lemma].items() >= offsets.items() for lemma, offsets in expected.items())
    assert "no such lemma" not in actual
