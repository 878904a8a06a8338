"""The server, `trellis predict` and ONNX Runtime on one export; Prometheus and Chromium on the server."""

import base64
import io
import json
import shutil
import subprocess
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image
from programs import BUILD, PROJECT, browse, trellis
from prometheus_client.parser import text_string_to_metric_families

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
CELL = "tanh ReLU(0) identity(0) sigmoid(1) tanh(1)"
TEXTS = [
    "the brave pilots",
    "the",
    "a word it never saw , the pilots that the brave pilot " * 5,
    "the pilots .",
]
TOLERANCE = 1e-4


@contextmanager
def serving(folder, program="trellis"):
    command = [BUILD / program, "serve", folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()
    assert server.returncode == 0


def post(address, instances, **parameters):
    body = json.dumps({"instances": instances, "parameters": parameters}).encode()
    return json.load(OPENER.open(f"{address}/predict", body))["predictions"]


def served_every_way(address, instances, **parameters):
    """Alone, in one request, and among other clients' requests."""
    with ThreadPoolExecutor(8) as clients:
        mixed = list(clients.map(lambda one: post(address, [one], **parameters)[0], instances * 6))
    alone = [post(address, [one], **parameters)[0] for one in instances]
    return [alone, post(address, instances, **parameters), mixed[-len(instances) :]]


def session_of(folder):
    path = folder / "job/export/1/model.onnx"
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path)


def train(folder, options, program="trellis"):
    (folder / "cell.yaml").write_text(f"cell: {CELL}\n" if "enas" in options else "")
    trellis(
        folder, f"train --config cell.yaml --job-dir job --max_steps 60 --model {options}", program
    )


ENAS = "enas --mode single --shared_hid 16 --shared_embed 16 --optimizer adam --learning_rate 0.02"


@pytest.mark.parametrize(
    "options", [ENAS, "lstm_lm --layers 2 --hidden_size 16", "attention --sequence_length 16"]
)
def test_language_models_agree(tmp_path, options):
    program = "tests/toy_trellis" if "attention" in options else "trellis"
    train(tmp_path, options, program)
    words = json.loads((tmp_path / "job/export/1/classes.json").read_text())
    session = session_of(tmp_path)
    window = 16 if "attention" in options else 1000
    with serving(tmp_path / "job", program) as address:
        served = served_every_way(address, TEXTS, top=1000, words=4, temperature=0)
    for i, text in enumerate(TEXTS):
        (tmp_path / "text").write_text(text)
        predicted = json.loads(
            trellis(tmp_path, "predict job text --top 1000 --words 4 --temperature 0", program)
        )
        ids = np.array(
            [words.index(w if w in words else "<unk>") for w in ["<eos>", *text.split()]]
        )

        def run(part):
            return session.run(["output"], {"input": np.stack([part, part[::-1], part], 1)})[0][
                :, 0
            ]

        steps = np.concatenate([run(ids[at : at + window]) for at in range(0, len(ids), window)])
        perplexity = np.exp(-np.log(steps[np.arange(len(ids) - 1), ids[1:]]).mean())
        for answer in [predicted, *(way[i] for way in served)]:
            p = {item["word"]: item["probability"] for item in answer["next_words"]}
            np.testing.assert_allclose(
                [p[w] for w in words], run(ids[-window:])[-1], atol=TOLERANCE
            )
            assert answer["perplexity"] == pytest.approx(perplexity, rel=TOLERANCE)
            assert answer["continuation"] == predicted["continuation"]


def test_an_onnx_state_carries_a_text_on(tmp_path):
    train(tmp_path, ENAS)
    session, ids = session_of(tmp_path), np.arange(12).reshape(6, 2)
    state = session.run(["next_state/state"], {"input": ids[:4]})[0]
    rest = session.run(["output"], {"input": ids[4:], "state/state": state})[0]
    np.testing.assert_allclose(rest, session.run(["output"], {"input": ids})[0][4:], atol=1e-6)


@pytest.mark.parametrize(
    "options", ["mnist_cnn --batch_size 16", "resnet --batch_size 8", "mlp --dataset demo_images"]
)
def test_classifiers_agree(tmp_path, options):
    train(tmp_path, options)
    pixels = np.random.default_rng(0).integers(0, 100, (5, 28, 28), dtype=np.uint8)
    pictures = []
    for i, image in enumerate(pixels):
        image[4 + 2 * i : 22, 10 : 12 + i] = 255
        Image.fromarray(image).save(tmp_path / f"{i}.png")
        pictures.append({"b64": base64.b64encode((tmp_path / f"{i}.png").read_bytes()).decode()})
    expected = session_of(tmp_path).run(
        None, {"input": pixels[..., None].astype(np.float32) / 255}
    )[0]
    predicted = trellis(tmp_path, "predict job 0.png 1.png 2.png 3.png 4.png --json").splitlines()
    with serving(tmp_path / "job") as address:
        served = served_every_way(address, pictures) + served_every_way(
            address, (pixels / 255).tolist()
        )
    for answers in [map(json.loads, predicted), *served]:
        np.testing.assert_allclose([a["probabilities"] for a in answers], expected, atol=TOLERANCE)


def test_a_regression_agrees_by_the_manifests_preprocessing(tmp_path):
    rows = "".join(f"{i},{'ab'[i % 2]},{i / 7 + i % 2}\n" for i in range(50))
    (tmp_path / "t.csv").write_text(f"size,kind,target\n{rows}")
    train(tmp_path, "mlp --dataset t.csv")
    size, kind = json.loads((tmp_path / "job/export/1/manifest.json").read_text())["preprocessing"][
        "columns"
    ]
    row = [(9 - size["mean"]) / size["deviation"], *(name == "b" for name in kind["categories"])]
    expected = session_of(tmp_path).run(None, {"input": np.float32([row])})[0]
    with serving(tmp_path / "job") as address:
        np.testing.assert_allclose(
            post(address, [{"size": 9, "kind": "b"}]), expected, atol=TOLERANCE
        )
        text = OPENER.open(f"{address}/metrics").read().decode()
    metrics = {
        sample.name: sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert metrics["trellis_prediction_seconds_count"] == metrics["trellis_instances_total"] == 1
    assert metrics["process_resident_memory_bytes"] > 1e6


def test_the_page_predicts_shows_the_cell_and_keeps_markup_as_text(tmp_path):
    (tmp_path / "t.txt").write_text("<i>a</i> <img/src=x> b\n" * 2000)
    train(tmp_path, f"{ENAS} --dataset t.txt")
    with serving(tmp_path / "job") as address:
        typed = urllib.parse.quote("<script>document.title=1</script><b>bold</b>")
        page = browse(tmp_path, f"{address}/?text={typed}", "--dump-dom")
        browse(tmp_path, address, "--screenshot=page.png", "--window-size=900,1400")
    answer = page[page.index('<div id="answer"') : page.index("<script>\n")]
    assert "&lt;script&gt;document.title=1&lt;/script&gt;&lt;b&gt;bold&lt;/b&gt;" in answer
    assert "<td>&lt;i&gt;a&lt;/i&gt;</td>" in answer
    assert "Perplexity of your text" in answer and "<title>enas</title>" in page
    assert answer.count("<img") == 2 and 'src="pictures/cell.svg"' in answer
    colours = np.array(
        Image.open(io.BytesIO((tmp_path / "page.png").read_bytes())).convert("RGB")
    ).astype(int)
    assert (np.ptp(colours, axis=2) > 20).sum() > 5000, "the cell's coloured nodes are drawn"


def test_the_page_streams_characters_that_span_tokens(tmp_path):
    (tmp_path / "t.txt").write_text("the cat, 猫猫<|endoftext|>" * 800)
    shutil.copy(PROJECT / "tests/fixtures/tokenizers/bpe.json", tmp_path / "tokenizer.json")
    model = "lstm_lm --hidden_size 32 --learning_rate 0.03 --batch_size 2"
    train(tmp_path, f"{model} --dataset t.txt --tokenizer .")
    with serving(tmp_path / "job") as address:
        page = browse(tmp_path, f"{address}/?text=the&top_k=1", "--dump-dom")
    assert '<p class="text">the<strong> cat, 猫猫</strong></p>' in page
    assert "Likely next subwords" in page
