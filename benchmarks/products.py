"""A network that is all matrix products, of the shapes in a ViT's MLPs."""

from torch import Tensor, nn

PATCH, BLOCKS = 16, 6


class Products(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        shapes = [(3, width), *[(width, 4 * width), (4 * width, width)] * BLOCKS]
        self.layers = nn.Sequential(*(nn.Linear(*shape, bias=False) for shape in shapes))

    def forward(self, images: Tensor) -> Tensor:
        """One pixel of each patch is its token."""
        return self.layers(images[:, ::PATCH, ::PATCH].flatten(1, 2).float()).mean((1, 2))
