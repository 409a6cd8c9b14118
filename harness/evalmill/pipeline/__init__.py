"""Stages in sequence and in parallel, under one budget and one checkpoint."""

from evalmill.pipeline.outcome import PipelineResult, StageFailed, StageResult
from evalmill.pipeline.pipeline import Pipeline
from evalmill.pipeline.stages import Parallel, Stage
from evalmill.pipeline.state import Accumulate

__all__ = [
    "Accumulate",
    "Parallel",
    "Pipeline",
    "PipelineResult",
    "Stage",
    "StageFailed",
    "StageResult",
]
