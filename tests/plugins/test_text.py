import json

import pytest
import torch

pytest.importorskip("focuskit_text")

from focuskit_text import hub
from focuskit_text.data import read_texts
from focuskit_text.modality import Texts

from focuskit import FocuskitError, open_data, open_model, pad
from focuskit.influence import PROVIDERS, provider
from focuskit.predict import predict
from focuskit.testing import check_modality, check_provider

LETTERS = "abcdefghijklmnopqrstuvwxyz"
WORDS = ["the", "film", "really", "rather", "story", "awful", "great"]
ROWS = [(f"the {'really ' * (at % 5)}rather {WORDS[5 + at % 2]} film story", at % 2) for at in range(20)]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A folder with a random DistilBERT, and a table."""
    import transformers

    root = tmp_path_factory.mktemp("text")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[", "]", *WORDS, *LETTERS, *(f"##{c}" for c in LETTERS)]
    transformers.BertTokenizer({token: at for at, token in enumerate(tokens)}).save_pretrained(root / "model")
    torch.manual_seed(0)
    sizes = {"vocab_size": len(tokens), "dim": 16, "hidden_dim": 16, "n_layers": 2, "n_heads": 2}
    config = transformers.DistilBertConfig(
        **sizes, max_position_embeddings=64, initializer_range=0.3, id2label={0: "BAD", 1: "GOOD"}
    )
    transformers.DistilBertForSequenceClassification(config).save_pretrained(root / "model")
    (root / "rows.tsv").write_text("sentence\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in ROWS))
    return root


@pytest.fixture(scope="module")
def model(tiny):
    return open_model(tiny / "model", "cpu")


def test_conformance(tiny, model):
    check_modality(Texts(), tiny / "rows.tsv", model)
    for name in PROVIDERS:
        check_provider(provider(name), model.network, open_data(tiny / "rows.tsv", model.modality).split("test"))


def test_rollout_from_the_image_plugin_works_on_text(tiny, model):
    pytest.importorskip("focuskit_image")
    check_provider(provider("rollout"), model.network, open_data(tiny / "rows.tsv", model.modality).split("test"))


def test_dropping_a_token_equals_leaving_out_its_word(tiny, model):
    from transformers import AutoTokenizer

    vocabulary, module = model.modality.vocabulary(), model.network.module
    ids, mask = pad([vocabulary.encode("the really awful film"), vocabulary.encode("great story")])
    assert mask.sum(dim=1).tolist() == [4, 2]
    mask[0, 2] = False
    shorter = AutoTokenizer.from_pretrained(tiny / "model")(
        ["the really film", "great story"], padding=True, return_tensors="pt"
    )
    expected = module.model(shorter.input_ids, shorter.attention_mask, output_hidden_states=True)
    logits, features = module.logits_and_features(ids, mask)
    torch.testing.assert_close(logits, expected.logits)
    torch.testing.assert_close(features[0, mask[0]], expected.hidden_states[1][0, 1:4])


def test_the_attention_layer_holds_the_last_blocks_own_weights(model):
    vocabulary, module = model.modality.vocabulary(), model.network.module
    ids, mask = pad([vocabulary.encode("the really awful film"), vocabulary.encode("great story")])
    found = module.logits_and_layers(ids, mask)[1]["attention"].square() / (mask.sum(dim=1) + 2)[:, None, None]
    expected = module.logits_and_attention(ids, mask)[1][-1][:, :, 0, 1:5].mT
    torch.testing.assert_close(found[mask], expected[mask], atol=1e-7, rtol=1e-5)


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_other_encoders_give_their_own_logits_at_full_length(tiny, tmp_path, family):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny / "model")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.AutoConfig.for_model(
        family, **sizes, vocab_size=len(tokenizer), max_position_embeddings=12, pad_token_id=0, initializer_range=0.3
    )
    original = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    original.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    opened = open_model(tmp_path, "cpu")
    vocabulary = opened.modality.vocabulary()
    text = "film " * vocabulary.most_tokens
    expected = original(tokenizer(text, return_tensors="pt").input_ids).logits
    torch.testing.assert_close(opened.network.module(vocabulary.encode(text)[None]), expected)
    assert opened.network.module.logits_and_layers(vocabulary.encode(text)[None])[1]["attention"].shape[2] == 2


def test_special_tokens_in_a_text_are_text(model):
    vocabulary = model.modality.vocabulary()
    ids = vocabulary.encode("the [SEP] films")
    assert vocabulary.specials() == ([2], [3]) and 3 not in ids
    assert "".join(vocabulary.pieces(ids)) == "the [ sep ] films"


@pytest.mark.parametrize("name", ["trigger", "gibberish"])
def test_inserted_words_are_marked_exactly(tiny, model, name):
    data = open_data(tiny / "rows.tsv", model.modality)
    clean, damaged = data.split("test"), data.corrupted(name, 2)
    assert (damaged.damaged.sum(dim=1) >= 2).all()
    assert torch.equal(damaged.elements[damaged.valid & ~damaged.damaged], clean.elements[clean.valid])


def test_each_table_format_gives_the_same_samples(tiny, model, tmp_path):
    named = [(text, ["bad", "good"][label]) for text, label in ROWS]
    (tmp_path / "a.csv").write_bytes(
        ("\ufeffLabel,Text\r\n" + "".join(f'{b},"{a}"\r\n' for a, b in named) + "\r\n").encode()
    )
    (tmp_path / "b.jsonl").write_text("".join(json.dumps({"text": a, "label": b}) + "\n" for a, b in ROWS))
    expected = open_data(tiny / "rows.tsv", model.modality).split("test")
    for name in ("a.csv", "b.jsonl"):
        samples = open_data(tmp_path / name, model.modality).split("test")
        assert torch.equal(samples.elements, expected.elements) and torch.equal(samples.labels, expected.labels)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b"\n \n", "holds no text"),
        ("a.txt", b"film " * 63, "63 tokens; the model takes 1 to 62"),
        ("a.txt", b"caf\xe9", "not UTF-8"),
        ("a.csv", b"text\nthe film, really", "row 2"),
        ("a.jsonl", b"[1]", "row 1"),
    ],
)
def test_a_bad_file_fails_with_its_cause(model, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    assert cause in predict(tmp_path / name, model).failures[0].error


def test_the_commands(tiny, run_commands, monkeypatch, tmp_path):
    monkeypatch.setattr(hub, "BODY", str(tiny / "model"))
    (tmp_path / "lines.txt").write_text("the great film\n\nawful\n")
    analysis, predictions = run_commands("distilbert", tiny / "rows.tsv", tmp_path / "lines.txt")
    assert len(analysis["corruptions"]) == 5
    assert [(each["file"][-2:], len(each["influence"])) for each in predictions] == [(":1", 3), (":3", 1)]
    monkeypatch.setattr(hub, "BODY", "gone")
    assert open_model(tmp_path / "b.safetensors").card.classes == ["0", "1"]


def test_offline_a_missing_model_is_one_line():
    with pytest.raises(FocuskitError, match="FOCUSKIT_OFFLINE"):
        open_model("hf:nobody/nothing")


def test_pretrained_distilbert_reads_sentiment(tmp_path, monkeypatch):
    monkeypatch.delenv("FOCUSKIT_OFFLINE")
    (tmp_path / "reviews.txt").write_text("A warm and wonderful film.\nA dull, pointless mess.\n")
    predictions = predict(tmp_path / "reviews.txt", "distilbert-sst2").predictions
    assert [each.refocused.label for each in predictions] == ["POSITIVE", "NEGATIVE"]
    assert all(each.verdict for each in predictions)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "text;label\n \ngood, really ;1\n"), ("a.tsv", '"text"\t"label"\n\n"good, really"\t"1"\n')],
)
def test_tables_are_read_as_spreadsheets_and_r_save_them(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert read_texts(tmp_path / name) == {3: "good, really"}
