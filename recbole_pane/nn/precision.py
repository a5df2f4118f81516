"""Where training uses bfloat16."""

import torch


def product_dtype(precision: str, device: torch.device) -> torch.dtype:
    """For precision "auto", bfloat16 where the hardware multiplies it natively, else float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        # ATEN_CPU_CAPABILITY=avx2 has PyTorch act as on a processor that lacks it.
        uses_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
        native = uses_avx512 and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native and precision == "auto" else torch.float32


def reduces_layers(precision: str, device: torch.device) -> bool:
    """Whether more than the softmax's products use it. On a GPU, converting would not pay."""
    return device.type == "cpu" and product_dtype(precision, device) == torch.bfloat16
