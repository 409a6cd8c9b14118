"""What `evalmill serve` starts: vLLM, or llama.cpp on a model converted from safetensors."""
