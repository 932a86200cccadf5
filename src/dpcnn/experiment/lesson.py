"""What a teacher leaves for its student."""

from dataclasses import dataclass

from dpcnn.experiment.result import TeacherFigures
from dpcnn.pretrained.inherited import Learnt
from dpcnn.training.soft_labels import SoftLabels


@dataclass
class Lesson:
    labels: SoftLabels
    figures: TeacherFigures
    start: Learnt | None = None  # a first model's weights, which its student goes on from
