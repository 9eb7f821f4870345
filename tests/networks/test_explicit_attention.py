import torch

from modules.networks.ldcformer import LDCformer


def test_a_cpu_trains_in_bf16_with_explicit_attention_as_exactly_as_with_fused():
    torch.manual_seed(0)
    network = LDCformer("vit_tiny_patch16_224", False, 64, 1, "ldc", {"depth": 2, "embed_dim": 48})
    attention, images = network.backbone.blocks[1].attn, torch.randint(256, (4, 64, 64, 3), dtype=torch.uint8)

    def gradient(training, bf16):
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            loss = network.train(training)(images).sum()
        return torch.autograd.grad(loss, attention.qkv.weight)[0], attention.fused_attn

    (explicit, fused, exact), kernels = zip(
        gradient(True, True), gradient(False, True), gradient(True, False), strict=True
    )
    assert kernels == (False, True, True)
    assert (explicit - exact).norm() < 1.5 * (fused - exact).norm()
