"""A verifier with a tiny random DeBERTa encoder, and files in the formats of PASTA and CKBP."""

import json

import torch
import transformers
from tokenizers import processors

from hinting.verification.linear_head import LinearHead


def build_tiny_verifier(tiny_models, directory):
    """Write an encoder to `directory/encoder`, and a random head for it to `directory`."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_models / "t5")
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        "</s> $A </s>", "</s> $A </s> $B </s>", [("</s>", 1)]
    )
    tokenizer.save_pretrained(directory / "encoder")
    config = transformers.DebertaV2Config(
        vocab_size=900,
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
        initializer_range=0.5,
        relative_attention=True,
        position_buckets=64,
        pos_att_type=["p2c", "c2p"],
        share_att_key=True,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        transformers.DebertaV2Model(config).save_pretrained(directory / "encoder")
        weights = (torch.randn(48) / 5).tolist()
    LinearHead(str(directory / "encoder"), 0, weights).write_file(directory)
    return directory


def build_pasta_row(index):
    sentences = [f"Ana ran lap {index}.", "She rested.", "She drank.", "She smiled.", "She left."]
    modified = [*sentences[:3], "She cried.", sentences[4]]
    return {
        "Input.storyid": f"story {index}",
        **{f"Input.line{number}": text for number, text in enumerate(sentences, 1)},
        **{f"Answer.mod_line{number}": text for number, text in enumerate(modified, 1)},
        "Answer.assertion": "Ana is happy.",
        "Answer.mod_assertion": "Ana is sad.",
    }


def write_labeled_data(directory):
    """Write `directory/pasta/` and `directory/ckbp.csv`."""
    (directory / "pasta").mkdir(parents=True)
    for name, indices in (("val_data", range(20)), ("te_data", range(20, 30))):
        lines = (json.dumps(build_pasta_row(index)) + "\n" for index in indices)
        (directory / f"pasta/{name}.jsonl").write_text("".join(lines))
    rows = [
        f"PersonX run {index} lap,{relation},PersonX be {word},{label},{split}\n"
        for index, split in enumerate(["dev", "tst"] * 8)
        for relation in ("xEffect", "xAttr")
        for word, label in (("tired", 1), ("a fish", 0))
    ]
    (directory / "ckbp.csv").write_text("head,relation,tail,label,split\n" + "".join(rows))
