"""The network's architecture. Importing this does not import torch."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from physfusion_ros.schema import Group

Side = Annotated[int, Field(ge=64, le=4096, multiple_of=32)]


class ImageConfig(Group):
    """The image branch."""

    backbone: str = Field(
        "mobilenetv4_conv_small.e2400_r224_in1k", pattern=r"^[\w.]+$", description="Name of a timm model."
    )
    width: Side = Field(960, description="Width of the network's input, px.")
    height: Side = Field(288, description="Height of the network's input, px.")
    band: float = Field(
        0.3,
        gt=0,
        le=1,
        description="Share of a 16:9 image's rows that stays sharp around the horizon; 1 is a plain resize.",
    )
    channels: tuple[int, int, int] = Field((64, 96, 128), description="Neck widths at strides 8, 16 and 32.")
    mask_channels: int = Field(24, ge=4, le=256, description="Width of the stride-4 features.")
    radar_scatter: bool = Field(True, description="Add radar features to the image features at their pixels.")
    revp: bool = Field(
        False, description="Give the radar to the image backbone as REVP maps, and not to the queries."
    )


class RadarConfig(Group):
    """The radar branch."""

    points: int = Field(256, ge=16, le=4096, description="Points given to the network.")
    scans: Literal[1, 3, 5] = Field(
        1, description="Scans in a dataset's frame: radar/, or radar_3_frames/ and so on."
    )
    channels: int = Field(48, ge=8, le=512, multiple_of=4, description="Width of a point's features.")
    stages: int = Field(2, ge=1, le=6, description="Layers in each stream.")
    neighbours: int = Field(8, ge=1, le=16, description="k of the physics-aware kNN.")
    doppler_weight: float = Field(4.0, ge=0, description="Lambda v of eq. 6, s^2.")
    power_weight: float = Field(0.02, ge=0, description="Lambda r of eq. 6, m^2/dB^2.")
    pir: bool = Field(True, description="The PIR encoder: scattering prior and gate.")
    gate: bool = Field(True, description="The quality gate.")
    sasa: bool = Field(True, description="The distance decay in the global stream's attention.")
    decay_per_head: bool = Field(True, description="One positive beta per head instead of one free beta.")


class QueryConfig(Group):
    """Object queries and their fusion with both sensors."""

    source: Literal["seeded", "learned"] = Field(
        "seeded",
        description="Seeded by the dense head and sampled locally, or learned with dense cross-attention.",
    )
    count: int = Field(64, ge=4, le=300, description="Queries, and slots of temporal state.")
    channels: int = Field(128, ge=16, le=512, multiple_of=8, description="Width of a query.")
    layers: int = Field(2, ge=1, le=6, description="Refinement layers of seeded queries.")
    rifm: bool = Field(
        True, description="The global radar stream and the queries' attention to radar tokens."
    )


class TemporalConfig(Group):
    """Temporal query aggregation."""

    tqa: bool = Field(True, description="The TQA-GRU.")
    residual: bool = Field(True, description="Add the GRU's output to the query instead of replacing it.")
    clock: Literal["seconds", "frames"] = Field("seconds", description="What the time encoding counts.")
    window: int = Field(
        0, ge=0, le=16, description="Frames re-encoded for each output, as in Algorithm 1; 0 keeps the state."
    )


class ModelConfig(Group):
    """Everything that decides the network's shape."""

    image: ImageConfig = ImageConfig()
    radar: RadarConfig = RadarConfig()
    queries: QueryConfig = QueryConfig()
    temporal: TemporalConfig = TemporalConfig()
    auxiliary_gradients: bool = Field(
        True, description="Let masks, point classes and claims train the shared features."
    )

    @model_validator(mode="after")
    def _window_needs_learned_queries(self) -> "ModelConfig":
        if self.temporal.window and self.queries.source != "learned":
            raise ValueError("temporal.window needs queries.source: learned")
        return self
