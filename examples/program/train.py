"""Trains one candidate of spec.toml to tell three spirals apart, and prints its accuracy."""

import json
import os
import signal
import sys
from pathlib import Path

import torch
from torch import nn

params = json.load(sys.stdin)
seed = int(os.environ["SWARMTUNE_SEED"])
device = os.environ["SWARMTUNE_DEVICE"]
checkpoint = Path(os.environ["SWARMTUNE_TRIAL_DIR"]) / "checkpoint.pt"

# SIGTERM asks the program to stop: it first finishes its epoch, and saves it.
stops: list[int] = []
signal.signal(signal.SIGTERM, lambda number, _: stops.append(number))

torch.set_num_threads(1)  # More would only slow a network this small.
torch.manual_seed(seed)
labels, radius = torch.randint(3, (3000,)), torch.rand(3000)
angle = 2 * torch.pi * (labels / 3 + radius) + 0.4 * torch.randn(3000)
points = torch.stack([angle.cos(), angle.sin()], dim=1) * 3 * radius[:, None]
(train_x, held_x), (train_y, held_y) = points.to(device).split(2000), labels.to(device).split(2000)

model, width = nn.Sequential(), 2
for layer in params["hidden"]:
    activation = getattr(nn, params["activation"])()
    model.extend([nn.Linear(width, layer["units"]), activation, nn.Dropout(layer["dropout"])])
    width = layer["units"]
model.append(nn.Linear(width, 3)).to(device)
optimizer = torch.optim.Adam(model.parameters(), lr=params["learning_rate"])

done = 0
if checkpoint.exists():
    saved = torch.load(checkpoint, map_location="cpu")
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    done = saved["epochs"]
    print(f"resuming after epoch {done}")

for epoch in range(done, params["epochs"]):
    if stops:
        sys.exit("stopped")
    # With a seed for each epoch, a resumed training equals an unbroken one.
    torch.manual_seed(seed + 1 + epoch)
    for batch in torch.randperm(len(train_x)).split(100):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(train_x[batch]), train_y[batch]).backward()
        optimizer.step()
    # It is written aside and then renamed, so that a kill leaves the last one whole.
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "epochs": epoch + 1}
    aside = checkpoint.with_suffix(f".{os.getpid()}")
    torch.save(state, aside)
    aside.replace(checkpoint)

with torch.no_grad():
    scores = model.eval()(held_x)
accuracy = (scores.argmax(dim=1) == held_y).double().mean().item()
loss = nn.functional.cross_entropy(scores, held_y).item()
weights = sum(tensor.numel() for tensor in model.parameters())
print(json.dumps({"fitness": accuracy, "loss": loss, "weights": weights}))
