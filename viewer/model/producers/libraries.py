"""The libraries whose frames are not the user's own code."""

from typing import Final

from viewer.base import patterns

LIBRARIES: Final = {
    *("torch", "torchvision", "torchaudio", "torchtext", "torchdata", "torchrec", "torchao"),
    *("torchmetrics", "torchtitan", "torchtune", "functorch", "torch_npu", "torch_xla"),
    *("torch_geometric", "tensordict", "fbgemm_gpu", "intel_extension_for_pytorch"),
    *("transformers", "accelerate", "diffusers", "datasets", "peft", "trl", "tokenizers", "timm"),
    *("safetensors", "huggingface_hub", "sentence_transformers", "bitsandbytes", "unsloth"),
    *("deepspeed", "megatron", "fairscale", "colossalai", "horovod", "apex", "nemo", "composer"),
    *("lightning", "pytorch_lightning", "lightning_fabric", "lightning_utilities", "ignite"),
    *("fastai", "mmengine", "mmcv", "detectron2", "ultralytics", "monai", "dgl", "fairseq"),
    *("vllm", "sglang", "sgl_kernel", "tensorrt_llm", "flashinfer", "flash_attn", "xformers"),
    *("transformer_engine", "triton", "triton_kernels", "aiter", "deep_ep", "deep_gemm"),
    *("liger_kernel", "einops", "opt_einsum", "cupy", "numba", "cutlass", "nvidia"),
    *("jax", "jaxlib", "flax", "optax", "tensorflow", "keras", "tensorboard", "wandb", "mlflow"),
    *("numpy", "scipy", "pandas", "sklearn", "sympy", "pyarrow", "PIL", "cv2", "albumentations"),
    *("ray", "hydra", "omegaconf", "absl", "click", "typer", "fire", "tqdm", "rich", "pydantic"),
    *("packaging", "psutil", "zmq", "msgspec", "cloudpickle", "webdataset", "fsspec", "yaml"),
    *("IPython", "ipykernel", "tornado", "traitlets", "debugpy", "_pytest", "pluggy"),
}
LIBRARY_MODULES: Final = {"typing_extensions", "six", "sitecustomize", "ipykernel_launcher"}
# Installed from a checkout, a library keeps its absolute path, which repeats its name.
LIBRARY_CHECKOUT: Final = patterns.lazy(
    rf"/({'|'.join(sorted(LIBRARIES))})[\w.-]*/(?:src/|python/)?\1/"
    r"|/pytorch[\w.-]*/torch/|/torch/(?:nn|autograd|optim|utils|_\w+)/"
)
GENERATED_CODE: Final = patterns.lazy(r"torchinductor_|torch_compile_cache")
