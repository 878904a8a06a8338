"""The small ENAS model in PyTorch behind FastAPI: the yardstick for `trellis serve`.

It loads the export that EXPORT names, and gives the same answer to a text. The handler runs on the
event loop with one thread, which for so small a model is faster than FastAPI's thread pool.
"""

import json
import os
import re
from pathlib import Path

import torch
import torch.nn.functional as F
from fastapi import FastAPI
from pydantic import BaseModel
from safetensors.torch import load_file
from torch_reference import ACTIVATIONS, MAX_STATE_NORM, Cell

torch.set_num_threads(1)
torch.set_grad_enabled(False)
EXPORT = Path(os.environ["EXPORT"])
WEIGHTS = load_file(EXPORT / "model.safetensors")
WORDS: list[str] = json.loads((EXPORT / "classes.json").read_text())
IDS = {word: i for i, word in enumerate(WORDS)}
NODES = re.findall(r"(\w+)(?:\((\d+)\))?", os.environ["CELL"])
CELL = Cell([int(parent or -1) for _, parent in NODES], [name for name, _ in NODES])
LEAVES = CELL.leaves
app = FastAPI()


class Request(BaseModel):
    instances: list[str]


@torch.inference_mode()
def answer(text: str) -> dict[str, object]:
    w = WEIGHTS
    ids = torch.tensor([IDS.get(word, IDS["<unk>"]) for word in ["<eos>", *text.split()]])
    state, outputs = torch.zeros(w["state_weight"].shape[1]), []
    for projected in F.linear(w["embedding"][ids], w["input_weight"], w["input_bias"]):
        nodes: list[torch.Tensor] = []
        for j, (i, name) in enumerate(zip(CELL.parents, CELL.activations)):
            source = nodes[i] if j else state
            both = (
                w[f"edge_{i}_{j}"] @ source
                if j
                else torch.addmv(projected, w["state_weight"], state)
            )
            gate, candidate = both.chunk(2)
            nodes.append(torch.lerp(source, ACTIVATIONS[name](candidate), gate.sigmoid()))
        outputs.append(torch.stack([nodes[j] for j in LEAVES]).mean(0))
        state = nodes[-1] * (MAX_STATE_NORM / nodes[-1].norm()).clamp(max=1)
    logits = F.linear(torch.stack(outputs), w["embedding"], w["output_bias"]).log_softmax(1)
    top = logits[-1].topk(5)
    likeliest = zip(top.indices.tolist(), top.values.exp().tolist())
    return {
        "perplexity": F.nll_loss(logits[:-1], ids[1:]).exp().item(),
        "next_words": [{"word": WORDS[i], "probability": p} for i, p in likeliest],
    }


async def predict(request: Request) -> dict[str, object]:
    return {"predictions": [answer(text) for text in request.instances]}


app.post("/predict")(predict)
