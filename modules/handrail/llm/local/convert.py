"""Converts a SmolLM2 model from safetensors to an 8-bit GGUF file, one tensor at a time."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from handrail.base.errors import ModelError
from handrail.llm.model import LoadProgress

_Q8 = gguf.GGMLQuantizationType.Q8_0
_PRE_TOKENIZER = ["Digits", "ByteLevel"]


class GgufConversion:
    def __init__(self, name: str, config: Path, tokenizer: Path, tokenizer_config: Path) -> None:
        """Refuses another family of models, before its tensors are downloaded."""
        self._name = name
        self._config = json.loads(config.read_bytes())
        self._tokenizer = json.loads(tokenizer.read_bytes())
        self._template = json.loads(tokenizer_config.read_bytes()).get("chat_template")
        steps = (self._tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", ())
        if not (
            self._config.get("model_type") == "llama"
            and self._config.get("torch_dtype") == "bfloat16"
            and not self._config.get("rope_scaling")
            and [step["type"] for step in steps] == _PRE_TOKENIZER
            and isinstance(self._template, str)
        ):
            raise ModelError(
                f"{name} has no GGUF file, and Handrail converts only SmolLM2 chat models: "
                "name a repository that has one, or a file."
            )

    def write(self, safetensors: Path, target: Path, report: Callable[[LoadProgress], None]) -> None:
        tensors = _read_tensors(safetensors)
        writer = gguf.GGUFWriter(target, "llama")
        self._describe_model(writer)
        self._describe_vocabulary(writer)
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, self._config["num_hidden_layers"])
        for name, tensor in tensors.items():
            _describe_tensor(writer, names.get_name(name, try_suffixes=(".weight",)) or name, tensor.shape)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        done, total = 0, sum(tensor.nbytes for tensor in tensors.values())
        for name, tensor in tensors.items():
            report(LoadProgress(f"Converting {self._name}", done, total))
            writer.write_tensor_data(self._convert(name, tensor))
            done += tensor.nbytes
        writer.close()
        report(LoadProgress(f"Converting {self._name}", total, total))

    def _convert(self, name: str, tensor: NDArray[np.uint16]) -> NDArray[Any]:
        # A bfloat16 is the upper half of a float32.
        values = (tensor.astype(np.uint32) << 16).view(np.float32)
        if name.endswith("q_proj.weight"):
            values = _interleave(values, self._config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            values = _interleave(values, self._config["num_key_value_heads"])
        return gguf.quantize(values, _Q8) if values.ndim == 2 else values

    def _describe_model(self, writer: gguf.GGUFWriter) -> None:
        config = self._config
        writer.add_name(self._name)
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_head_count(config["num_attention_heads"])
        writer.add_head_count_kv(config["num_key_value_heads"])
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        writer.add_rope_freq_base(config["rope_theta"])
        writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])

    def _describe_vocabulary(self, writer: gguf.GGUFWriter) -> None:
        model, added = self._tokenizer["model"], self._tokenizer["added_tokens"]
        ids = model["vocab"] | {token["content"]: token["id"] for token in added}
        special = {token["content"] for token in added if token["special"]}
        tokens = sorted(ids, key=ids.get)
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre("smollm")
        writer.add_token_list(tokens)
        writer.add_token_types([gguf.TokenType.CONTROL if one in special else gguf.TokenType.NORMAL for one in tokens])
        writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in model["merges"]])
        writer.add_bos_token_id(self._config["bos_token_id"])
        writer.add_eos_token_id(self._config["eos_token_id"])
        writer.add_add_bos_token(False)
        writer.add_chat_template(self._template)


def _read_tensors(path: Path) -> dict[str, NDArray[np.uint16]]:
    """Map the file's tensors into memory. The safetensors library can't hand bfloat16 to NumPy."""
    data = np.asarray(np.memmap(path, mode="r"))
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)
    return {
        name: data[start:][slice(*entry["data_offsets"])].view(np.uint16).reshape(entry["shape"])
        for name, entry in header.items()
    }


def _describe_tensor(writer: gguf.GGUFWriter, name: str, shape: tuple[int, ...]) -> None:
    if len(shape) == 2:
        packed = gguf.quant_shape_to_byte_shape(shape, _Q8)
        writer.add_tensor_info(name, packed, np.dtype(np.uint8), math.prod(packed), _Q8)
    else:
        writer.add_tensor_info(name, shape, np.dtype(np.float32), 4 * math.prod(shape))


def _interleave(rows: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Transformers rotates the two halves of a head against each other; llama.cpp rotates neighbouring rows."""
    return rows.reshape(heads, 2, -1, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)
