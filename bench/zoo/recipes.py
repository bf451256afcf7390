"""The zoo's architectures, as their libraries build them, and their inputs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

Inputs = dict[str, torch.Tensor]
MakeInputs = Callable[[int], Inputs]
MakeModule = Callable[[], nn.Module]

# Batch normalisation takes its statistics from this many examples.
CALIBRATION_BATCH = 2


@dataclass(frozen=True)
class Recipe:
    family: str
    module: MakeModule
    inputs: MakeInputs
    exporter: str = "torchscript"
    large_batch: int = 32  # On a GPU. Two CPU threads take a quarter of it.
    is_published: bool = False  # Whether its weights are downloaded, and not seeded.


class Adapter(nn.Module):
    """Gives a model positional inputs and one output."""

    def __init__(self, model: nn.Module, call: Callable[..., torch.Tensor]) -> None:
        super().__init__()
        self.model = model
        self.call = call

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.call(self.model, *inputs)


def normal(**shapes: tuple[int, ...]) -> MakeInputs:
    return lambda batch: {name: torch.randn(batch, *shape) for name, shape in shapes.items()}


def images(size: int = 224) -> MakeInputs:
    return normal(images=(3, size, size))


def tokens(batch: int, length: int) -> torch.Tensor:
    return torch.randint(1000, 20000, (batch, length))


def sentences(length: int) -> MakeInputs:
    """The first sentence is whole, and the others are padded more and more."""

    def make(batch: int) -> Inputs:
        lengths = torch.linspace(length, length // 2, batch).long()
        mask = (torch.arange(length) < lengths[:, None]).long()
        return {"input_ids": tokens(batch, length), "attention_mask": mask}

    return make


def translation(batch: int) -> Inputs:
    return sentences(128)(batch) | {"decoder_input_ids": tokens(batch, 32)}


def transcription(batch: int) -> Inputs:
    return {"input_features": torch.randn(batch, 80, 3000), "decoder_input_ids": tokens(batch, 32)}


def denoising(**shapes: tuple[int, ...]) -> MakeInputs:
    return lambda batch: {"timestep": torch.randint(1000, (batch,))} | normal(**shapes)(batch)


def denoising_with_label(batch: int) -> Inputs:
    return denoising(sample=(4, 32, 32))(batch) | {"label": torch.randint(1000, (batch,))}


def from_torchvision(name: str, **settings: Any) -> nn.Module:
    import torchvision

    model: nn.Module = torchvision.models.get_model(name, **settings)
    return model


def classifier(name: str, **settings: Any) -> MakeModule:
    return lambda: from_torchvision(name, **settings)


def segmenter(name: str) -> MakeModule:
    return lambda: Adapter(
        from_torchvision(name, weights_backbone=None), lambda model, x: model(x)["out"]
    )


def detector(name: str) -> MakeModule:
    """The boxes and scores before suppression, whose shapes a CUDA graph can hold."""

    def predict(model: Any, x: torch.Tensor) -> torch.Tensor:
        heads = model.head(list(model.backbone(x).values()))
        return torch.cat((heads["bbox_regression"], heads["cls_logits"]), dim=-1)

    return lambda: Adapter(from_torchvision(name, weights_backbone=None), predict)


def from_timm(name: str) -> MakeModule:
    def make() -> nn.Module:
        import timm

        model: nn.Module = timm.create_model(name)
        return model

    return make


def by_names(*names: str, **options: Any) -> Callable[..., torch.Tensor]:
    """Calls a model with named inputs, and keeps its first output."""

    def call(model: nn.Module, *inputs: torch.Tensor) -> torch.Tensor:
        result = model(**dict(zip(names, inputs, strict=True)), **options)
        first: torch.Tensor = result if isinstance(result, torch.Tensor) else result[0]
        return first

    return call


ON_PIXELS = by_names("pixel_values")
ON_TEXT = by_names("input_ids", "attention_mask")
ON_PROMPT = by_names("input_ids", "attention_mask", use_cache=False, logits_to_keep=1)
ON_PAIR = by_names("input_ids", "attention_mask", "decoder_input_ids", use_cache=False)
ON_SPEECH = by_names("input_features", "decoder_input_ids", use_cache=False)


def from_transformers(name: str, call: Callable[..., torch.Tensor], **settings: Any) -> MakeModule:
    def make() -> nn.Module:
        import transformers

        kind = getattr(transformers, name)
        return Adapter(kind(kind.config_class(**settings)), call)

    return make


def pretrained(name: str, repository: str, call: Callable[..., torch.Tensor]) -> MakeModule:
    """With attention spelt out, as in most published ONNX files."""

    def make() -> nn.Module:
        import transformers

        model = getattr(transformers, name).from_pretrained(repository, attn_implementation="eager")
        return Adapter(model, call)

    return make


def from_diffusers(name: str, call: Callable[..., torch.Tensor], **settings: Any) -> MakeModule:
    def make() -> nn.Module:
        import diffusers

        return Adapter(getattr(diffusers, name)(**settings), call)

    return make


def decode_latents(model: Any, latents: torch.Tensor) -> torch.Tensor:
    image: torch.Tensor = model.decoder(latents)
    return image


def recurrent(kind: Callable[..., nn.Module], *sizes: int, **settings: Any) -> MakeModule:
    return lambda: Adapter(kind(*sizes, batch_first=True, **settings), by_names("input"))


def layers(width: int, depth: int, heads: int, inner: int) -> dict[str, int]:
    return {
        "hidden_size": width,
        "num_hidden_layers": depth,
        "num_attention_heads": heads,
        "intermediate_size": inner,
    }


RECIPES = {
    "resnet50": Recipe("classification", classifier("resnet50"), images()),
    "resnext50": Recipe("classification", classifier("resnext50_32x4d"), images()),
    "densenet121": Recipe("classification", classifier("densenet121"), images()),
    "googlenet": Recipe(
        "classification", classifier("googlenet", aux_logits=False, init_weights=True), images()
    ),
    "mobilenet-v2": Recipe("classification", classifier("mobilenet_v2"), images()),
    "mobilenet-v3": Recipe("classification", classifier("mobilenet_v3_large"), images(), "dynamo"),
    "efficientnet-b0": Recipe("classification", classifier("efficientnet_b0"), images()),
    "shufflenet-v2": Recipe("classification", classifier("shufflenet_v2_x1_0"), images()),
    "regnet-y": Recipe("classification", from_timm("regnety_008"), images()),
    "convnext-tiny": Recipe("classification", from_timm("convnext_tiny"), images(), "dynamo"),
    "vit-small": Recipe("classification", from_timm("vit_small_patch16_224"), images(), "dynamo"),
    "swin-tiny": Recipe("classification", from_timm("swin_tiny_patch4_window7_224"), images()),
    "ssdlite": Recipe("detection", detector("ssdlite320_mobilenet_v3_large"), images(320)),
    "fcos": Recipe("detection", detector("fcos_resnet50_fpn"), images(320), large_batch=8),
    "deeplab-v3": Recipe(
        "segmentation", segmenter("deeplabv3_mobilenet_v3_large"), images(512), large_batch=16
    ),
    "segformer-b0": Recipe(
        "segmentation",
        from_transformers("SegformerForSemanticSegmentation", ON_PIXELS, num_labels=150),
        images(512),
        large_batch=8,
    ),
    "swin2sr": Recipe(
        "super-resolution",
        from_transformers(
            "Swin2SRForImageSuperResolution",
            ON_PIXELS,
            embed_dim=60,
            depths=[2] * 4,
            num_heads=[6] * 4,
            upsampler="pixelshuffledirect",
        ),
        images(64),
        large_batch=16,
    ),
    "tiny-autoencoder": Recipe(
        "super-resolution",
        from_diffusers("AutoencoderTiny", decode_latents),
        normal(latents=(4, 32, 32)),
        large_batch=8,
    ),
    "ddpm-unet": Recipe(
        "diffusion",
        from_diffusers(
            "UNet2DModel",
            by_names("timestep", "sample"),
            block_out_channels=(128, 256, 256, 256),
            down_block_types=("DownBlock2D", "AttnDownBlock2D", "DownBlock2D", "DownBlock2D"),
            up_block_types=("UpBlock2D", "UpBlock2D", "AttnUpBlock2D", "UpBlock2D"),
            attention_head_dim=None,
        ),
        denoising(sample=(3, 32, 32)),
        large_batch=16,
    ),
    "text-unet": Recipe(
        "diffusion",
        from_diffusers(
            "UNet2DConditionModel",
            by_names("timestep", "sample", "encoder_hidden_states"),
            block_out_channels=(320, 640),
            down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
            up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
            layers_per_block=1,
            cross_attention_dim=768,
        ),
        denoising(sample=(4, 32, 32), text=(77, 768)),
        large_batch=8,
    ),
    "vae-decoder": Recipe(
        "diffusion",
        from_diffusers(
            "AutoencoderKL",
            decode_latents,
            block_out_channels=(128, 256, 512),
            down_block_types=("DownEncoderBlock2D",) * 3,
            up_block_types=("UpDecoderBlock2D",) * 3,
        ),
        normal(latents=(4, 24, 24)),
        large_batch=8,
    ),
    "dit-small": Recipe(
        "diffusion",
        from_diffusers(
            "DiTTransformer2DModel",
            by_names("timestep", "hidden_states", "class_labels"),
            num_attention_heads=6,
            attention_head_dim=64,
            num_layers=12,
        ),
        denoising_with_label,
    ),
    "whisper": Recipe(
        "speech in",
        from_transformers("WhisperForConditionalGeneration", ON_SPEECH),
        transcription,
        "dynamo",
        large_batch=8,
    ),
    "wav2vec2": Recipe(
        "speech in",
        from_transformers("Wav2Vec2ForCTC", by_names("input_values")),
        normal(samples=(48000,)),
        large_batch=8,
    ),
    "hifi-gan": Recipe(
        "speech out",
        from_transformers("SpeechT5HifiGan", by_names("spectrogram"), initializer_range=0.02),
        normal(spectrogram=(64, 80)),
        large_batch=8,
    ),
    "minilm": Recipe(
        "text encoder",
        from_transformers("BertModel", ON_TEXT, **layers(384, 6, 12, 1536)),
        sentences(128),
        "dynamo",
    ),
    "distilbert": Recipe(
        "text encoder", from_transformers("DistilBertModel", ON_TEXT), sentences(128)
    ),
    "deberta-v3": Recipe(
        "text encoder",
        from_transformers(
            "DebertaV2Model",
            ON_TEXT,
            **layers(384, 12, 6, 1536),
            vocab_size=32000,
            relative_attention=True,
            position_buckets=256,
            pos_att_type=["p2c", "c2p"],
            share_att_key=True,
            norm_rel_ebd="layer_norm",
            position_biased_input=False,
        ),
        sentences(128),
    ),
    "clip-text": Recipe(
        "text encoder", from_transformers("CLIPTextModel", ON_TEXT), sentences(77), "dynamo"
    ),
    "t5": Recipe(
        "text encoder", from_transformers("T5ForConditionalGeneration", ON_PAIR), translation
    ),
    "distilgpt2": Recipe(
        "prompt",
        from_transformers("GPT2LMHeadModel", ON_PROMPT, n_layer=6),
        sentences(256),
        large_batch=16,
    ),
    "llama": Recipe(
        "prompt",
        from_transformers(
            "LlamaForCausalLM", ON_PROMPT, **layers(576, 8, 9, 1536), num_key_value_heads=3
        ),
        sentences(512),
        "dynamo",
        large_batch=16,
    ),
    "qwen3": Recipe(
        "prompt",
        from_transformers(
            "Qwen3ForCausalLM",
            ON_PROMPT,
            **layers(1024, 4, 16, 3072),
            num_key_value_heads=8,
            vocab_size=32000,
        ),
        sentences(256),
        large_batch=16,
    ),
    "lstm": Recipe(
        "recurrent",
        recurrent(nn.LSTM, 128, 256, num_layers=2, bidirectional=True),
        normal(steps=(128, 128)),
    ),
    "gru": Recipe("recurrent", recurrent(nn.GRU, 80, 512, num_layers=2), normal(steps=(200, 80))),
    "whisper-tiny": Recipe(
        "speech in",
        pretrained("WhisperForConditionalGeneration", "openai/whisper-tiny", ON_SPEECH),
        transcription,
        "dynamo",
        large_batch=8,
        is_published=True,
    ),
    "t5-small": Recipe(
        "text encoder",
        pretrained("T5ForConditionalGeneration", "google-t5/t5-small", ON_PAIR),
        translation,
        is_published=True,
    ),
}


def make_inputs(name: str, batch: int) -> Inputs:
    """Seeded inputs, in the order that the model takes them."""
    torch.manual_seed(1)
    return RECIPES[name].inputs(batch)


def shake_vectors(model: nn.Module) -> None:
    """Exporters drop the zero biases and unit scales that a new model starts with."""
    for parameter in model.parameters():
        if parameter.squeeze().dim() == 1:
            parameter.data += 0.05 * torch.randn_like(parameter)


def fit_statistics(norm: nn.Module, inputs: tuple[torch.Tensor]) -> None:
    """Most of the mean stays in: without it a random network magnifies every rounding error."""
    [x] = inputs
    squares = x.square().mean((0, 2, 3))
    norm.get_buffer("running_mean").copy_(0.25 * x.mean((0, 2, 3)))
    norm.get_buffer("running_var").copy_((squares + squares.mean()) / 2)


def calibrate(model: nn.Module, inputs: Inputs) -> None:
    """Until batch normalisation has seen some data, an output hardly depends on the input."""
    norms = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)]
    hooks = [norm.register_forward_pre_hook(fit_statistics) for norm in norms]
    if hooks:
        model(*inputs.values())
    for hook in hooks:
        hook.remove()


def build(name: str) -> nn.Module:
    """The model in float32 on the CPU, ready for inference. Its weights are always the same."""
    torch.manual_seed(0)
    model = RECIPES[name].module().eval().requires_grad_(False)
    if not RECIPES[name].is_published:
        shake_vectors(model)
        calibrate(model, make_inputs(name, CALIBRATION_BATCH))
    return model
