"""Tiny models of the real architectures, built without the network."""

import string
from pathlib import Path
from random import Random

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer, SentencePieceBPETokenizer, processors

from hinting.hints.config import HintConfig
from hinting.hints.training_sets import TrainingSetWriter
from hinting.modeling.config import ModelConfig
from hinting.modeling.device import DeviceConfig
from hinting.modeling.model_card import write_model_card
from hinting.modeling.serialization import save_model
from hinting.modeling.task_model import initialize_model
from hinting.tasks.registry import TASKS
from hinting.training.batching import make_batches
from hinting.training.config import OptimizationConfig
from hinting.training.trainer import Trainer

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "data/sample"
RELEASE_FIXTURES = ROOT / "tests/fixtures/release_0_1"
CPU = DeviceConfig(torch.device("cpu"), "fp32")
HINT_CONFIG = HintConfig(
    "end", None, p=0.5, final_p=None, swap_p=0.5, max_parts=None, keywords=None
)
OPTIMIZATION_CONFIG = OptimizationConfig(
    "target", 0.01, batch_size=4, warmup=0.1, weight_decay=0.01, clip_norm=1
)
CREDITS = {"dataset": "test", "data": [], "licenses": []}
TRAINING_METADATA = {
    "epoch": 1,
    "data": ["a test"],
    "recipe": {},
    "relations": ["1"],
    "hint_position": "end",
}


def build_tiny_models(directory):
    """`t5` has spare embedding rows and a tied head; `flan` has neither; `gpt2` cannot pad.

    `ascii` has a tokenizer like the real T5's, which lacks many characters.
    """
    bpe = ByteLevelBPETokenizer()
    texts = [str(SAMPLE / name) for name in ("glucose_train.csv", "atomic.csv")]
    bpe.train(texts, vocab_size=900, special_tokens=["<pad>", "</s>"], show_progress=False)
    causal = transformers.PreTrainedTokenizerFast(tokenizer_object=bpe._tokenizer, eos_token="</s>")
    bpe.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    seq2seq = transformers.PreTrainedTokenizerFast(
        tokenizer_object=bpe._tokenizer, eos_token="</s>", pad_token="<pad>"
    )

    sentencepiece, special = SentencePieceBPETokenizer(), ["<pad>", "</s>", "<unk>"]
    alphabet = sorted(set(string.printable) - set(f"{string.whitespace}<\\^{{}}~`"))
    sentencepiece.train(
        texts, 900, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    sentencepiece.post_processor = bpe.post_processor
    ascii_tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=sentencepiece._tokenizer,
        eos_token="</s>",
        pad_token="<pad>",
        unk_token="<unk>",
    )

    def build_t5(**options):
        config = transformers.T5Config(
            d_model=32,
            d_kv=8,
            d_ff=64,
            num_layers=2,
            num_heads=4,
            decoder_start_token_id=0,
            **options,
        )
        return transformers.T5ForConditionalGeneration(config)

    torch.manual_seed(0)
    flan = build_t5(vocab_size=900, feed_forward_proj="gated-gelu", tie_word_embeddings=False)
    flan.lm_head.weight = torch.nn.Parameter(torch.randn(900, 32) / 10)
    gpt2 = transformers.GPT2Config(
        vocab_size=900, n_embd=32, n_layer=2, n_head=4, bos_token_id=1, eos_token_id=1
    )
    common = {"vocab_size": 900, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 1}
    layers = {
        f"{stack}_{name}": size
        for stack in ("encoder", "decoder")
        for name, size in (("layers", 1), ("attention_heads", 4), ("ffn_dim", 64))
    }
    bart = transformers.BartConfig(
        d_model=32,
        init_std=0.2,
        decoder_start_token_id=1,
        forced_eos_token_id=None,
        **layers,
        **common,
    )
    llama = transformers.LlamaConfig(
        hidden_size=32, intermediate_size=64, num_hidden_layers=2, num_attention_heads=4, **common
    )
    bert = transformers.BertConfig(
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=4,
        max_position_embeddings=64,
        vocab_size=900,
    )
    for name, hf_model, tokenizer in [
        ("bart", transformers.BartForConditionalGeneration(bart), seq2seq),
        ("llama", transformers.LlamaForCausalLM(llama), causal),
        ("t5", build_t5(vocab_size=928), seq2seq),
        ("flan", flan, seq2seq),
        ("gpt2", transformers.GPT2LMHeadModel(gpt2), causal),
        ("ascii", build_t5(vocab_size=928), ascii_tokenizer),
        ("bert", transformers.BertModel(bert), seq2seq),
    ]:
        hf_model.save_pretrained(directory / name)
        tokenizer.save_pretrained(directory / name)
    return directory


def load_tiny_model(directory, task="glucose", seed=0, max_input_tokens=256, max_target_tokens=64):
    config = ModelConfig(str(directory), max_input_tokens, max_target_tokens, beams=1)
    return initialize_model(TASKS[task], config, seed)


def build_batches(model, examples, batch_size=OPTIMIZATION_CONFIG.batch_size):
    texts = model.prompts.build_training_texts(examples)
    return list(make_batches(model, texts, batch_size, Random(0)))


def train_tiny_model(base, task, examples, directory, epochs, max_target_tokens):
    """Train and save a model, just long enough for outputs that differ in text and length."""
    model = load_tiny_model(base, task, max_target_tokens=max_target_tokens)
    batches = build_batches(model, examples, 6) * epochs
    trainer = Trainer(model, OPTIMIZATION_CONFIG, CPU, 1, len(batches))
    trainer.train_epoch(batches, batches[:1], 1, "test")
    metadata = TRAINING_METADATA | {"relations": [examples[0].relation]}
    save_model(model, directory, torch.float32, metadata)
    write_model_card(directory)
    return directory


def write_training_files(directory, task, model_config, train, validation, epochs):
    """Write the three inputs of `TrainingJob`, named after its arguments."""
    writer = TrainingSetWriter(TASKS[task], model_config)
    examples = ((epoch, example) for epoch in range(1, epochs + 1) for example in train)
    writer.write_examples(directory / "train_set", examples)
    writer.write_examples(directory / "validation_set", ((0, example) for example in validation))
    writer.write_metadata(directory / "dataset_metadata", directory / "train_set", CREDITS)


def build_tiny_variant(tiny_models, directory, model_type, auto_class, **options):
    """Save a random one-layer model of another architecture, with the tokenizer of `t5`."""
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=900, num_hidden_layers=1, **sizes | options
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        auto_class.from_config(config).save_pretrained(directory)
    transformers.AutoTokenizer.from_pretrained(tiny_models / "t5").save_pretrained(directory)
    return str(directory)
