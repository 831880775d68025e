"""Writes what media_test expects of the files `samples` and `pixels` in a folder, as raw floats."""

import sys
from pathlib import Path

import numpy as np
import torch
from transformers import WhisperFeatureExtractor

SAMPLES_PER_TOKEN = 320 * 4


def mel_rows(samples: np.ndarray, mels: int) -> torch.Tensor:
    """For each position, the five frames that Whisper's two convolutions read."""
    padded = np.pad(samples, (0, -len(samples) % SAMPLES_PER_TOKEN))
    features = WhisperFeatureExtractor(feature_size=mels)(
        padded, sampling_rate=16000, padding=False, return_tensors="pt"
    )
    return torch.nn.functional.pad(features.input_features[0], (2, 2)).unfold(1, 5, 2).permute(1, 2, 0)


def main() -> None:
    folder = Path(sys.argv[1])
    for mels in (80, 128):
        mel_rows(np.fromfile(folder / "samples", np.float32), mels).numpy().tofile(folder / f"mel{mels}")
    pixels = torch.from_numpy(np.fromfile(folder / "pixels", np.uint8)).view(1, 23, 97, 4).permute(0, 3, 1, 2)
    resized = torch.nn.functional.interpolate(pixels.float(), (32, 20), mode="bilinear", antialias=True)
    resized.permute(0, 2, 3, 1).numpy().tofile(folder / "resized")


if __name__ == "__main__":
    main()
