"""Reads the tensors that Weft saved, under the names and shapes of multimodal_model.Model."""

import json
import re

import torch
from safetensors import safe_open

WHISPER_NAMES = {
    "norm1": "self_attn_layer_norm",
    "norm2": "final_layer_norm",
    "out": "self_attn.out_proj",
    "norm": "layer_norm",
}


def read_single_shard(folder):
    with safe_open(folder / "shard-00000.safetensors", "pt") as file:
        places = file.metadata()
        return {
            name: file.get_tensor(name).view(json.loads(place)["shape"]) for name, place in places.items()
        }


def whisper_tensors(prefix, name, tensor):
    name = prefix + "net." + ".".join(WHISPER_NAMES.get(word, word) for word in name.split("."))
    if "qkv" in name:
        return {
            name.replace("qkv", f"self_attn.{kind}_proj"): part
            for kind, part in zip("qkv", tensor.chunk(3), strict=True)
        }
    if re.search(r"conv\d\.weight", name):
        return {name: tensor.unflatten(1, (3, -1)).mT}
    return {name: tensor}


def expert_tensors(tensors, prefix, count):
    def stacked(kind):
        return torch.stack([tensors[f"{prefix}{expert}.{kind}_proj.weight"] for expert in range(count)])

    prefix_there = prefix.replace("llm.", "llm.model.")
    return {
        prefix_there + "gate_up_proj": torch.cat([stacked("gate"), stacked("up")], 1),
        prefix_there + "down_proj": stacked("down"),
    }


def read_tensors(folder, config, suffix="weight|bias"):
    """`suffix` picks the weights or one of the moments."""
    tensors = {
        re.sub(r"\.exp_avg.*", "", name): tensor
        for name, tensor in read_single_shard(folder).items()
        if re.fullmatch(suffix, name.rsplit(".", 1)[1])
    }
    renamed = {}
    for name, tensor in tensors.items():
        encoder = re.fullmatch(r"(encoders\.(\w+)\.)(.*)", name)
        expert = re.match(r".*\.experts\.", name)
        if encoder and config["encoders"][encoder[2]]["kind"] == "whisper":
            renamed |= whisper_tensors(encoder[1], encoder[3], tensor)
        elif expert:
            renamed |= expert_tensors(tensors, expert[0], config["llm"]["experts"])
        else:
            renamed[re.sub(r"^llm\.(?!lm_head)", "llm.model.", name)] = tensor
    return renamed
