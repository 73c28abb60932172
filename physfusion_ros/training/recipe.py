"""The settings of a training run."""

from typing import Literal

from pydantic import Field

from physfusion_ros.model.config import ModelConfig
from physfusion_ros.schema import Group


class Stage(Group):
    """One warm-up and cosine decay of the learning rate."""

    steps: int = Field(20000, ge=0, description="Optimiser steps; 0 skips the stage.")
    batch: int = Field(16, ge=1, le=1024, description="Frames or clips in a step.")
    learning_rate: float = Field(1.5e-3, gt=0, le=0.1, description="Peak learning rate.")
    budget_share: float = Field(
        0.87, gt=0, le=1, description="The stage's weight when a time budget is divided."
    )


class ClipStage(Stage):
    """Training on clips, which teaches the temporal state."""

    steps: int = Field(1000, ge=0, description="Optimiser steps; 0 skips the stage.")
    learning_rate: float = Field(1e-3, gt=0, le=0.1, description="Peak learning rate.")
    budget_share: float = Field(
        0.13, gt=0, le=1, description="The stage's weight when a time budget is divided."
    )
    length: int = Field(6, ge=2, le=64, description="Frames in a clip.")
    recorded: float = Field(
        0.7, ge=0, le=1, description="Share of clips that are recorded sequences, if the train split has any."
    )
    freeze: bool = Field(True, description="Train only the TQA-GRU.")


class LossConfig(Group):
    """The terms of eq. 21 and the departures from it."""

    classes: Literal["iou", "focal"] = Field(
        "iou", description="Cross-entropy against the box's quality, or focal loss."
    )
    box: float = Field(2.0, ge=0, description="Lambda b: smooth L1 on the box.")
    giou: float = Field(2.0, ge=0, description="GIoU on the box.")
    temporal: float = Field(0.01, ge=0, description="Lambda t: eq. 22, per metre.")
    compensated: bool = Field(True, description="Take the camera's motion out before eq. 22.")
    hints: int = Field(32, ge=0, le=256, description="Denoising queries in a frame.")


class AugmentConfig(Group):
    """How often each change is made to a frame, from 0 to 1."""

    mosaic: float = Field(0.65, ge=0, le=1, description="Two to four frames side by side on one horizon.")
    paste: float = Field(0.6, ge=0, le=1, description="Objects of other frames, with their returns.")
    surroundings: float = Field(
        0.3, ge=0, le=1, description="Other water, sky and far shores; a bow in view."
    )
    weather: float = Field(0.35, ge=0, le=1, description="Night, fog, glare, drops or blur.")
    radar_missing: float = Field(0.2, ge=0, le=1, description="No radar.")
    camera_missing: float = Field(0.03, ge=0, le=1, description="No camera.")
    simulated: float = Field(
        0.1,
        ge=0,
        le=1,
        description="Simulated frames; above 0, also drawn yachts. Only if the classes include WaterScenes'.",
    )


class Recipe(Group):
    """Everything that decides a run's result."""

    model: ModelConfig = ModelConfig()
    frames: Stage = Stage()
    clips: ClipStage = ClipStage()
    loss: LossConfig = LossConfig()
    augment: AugmentConfig = AugmentConfig()
    seed: int = Field(0, ge=0, description="Seeds the weights and the data.")
    pretrained: bool = Field(
        True, description="Start the backbone from timm's ImageNet weights, which are downloaded."
    )
    backbone_rate: float = Field(0.4, ge=0, le=1, description="The backbone's share of the learning rate.")
    freeze_stem: bool = Field(
        False,
        description="Keep the backbone's first layers as they are, which trains faster.",
    )
    optimiser: Literal["muon", "adamw"] = Field(
        "muon", description="Muon for the layers that mix channels and AdamW for the rest, or AdamW for all."
    )
    weight_decay: float = Field(0.05, ge=0, le=1, description="Decoupled weight decay.")
    warmup: float = Field(0.03, ge=0, le=0.5, description="Share of a stage in which the rate rises.")
    ema: float = Field(
        0.999, ge=0, lt=1, description="Decay of the averaged weights, which are the ones saved."
    )
