"""Who is in a picture, and which way is up. Every command finds its faces here."""

from dataclasses import dataclass

import numpy as np

from datamodules.faces.detectors import Detector
from datamodules.faces.face import Face
from datamodules.faces.orientation import QUARTER_TURNS

GHOST_SHARE = 0.7  # an ID document's ghost image has less than this of its main portrait's side


@dataclass(frozen=True, eq=False)
class Scene:
    """A picture turned so that its faces are upright. Boxes and landmarks are in `image`'s pixels."""

    image: np.ndarray
    turns: int  # the counter-clockwise quarter turns that made `image`
    detector: Detector
    candidates: list[Face]

    @property
    def faces(self) -> list[Face]:
        """Largest first. Any but the first may be clutter, which `people` leaves out."""
        return self.detector.confident(self.candidates)

    def people(self) -> list[Face]:
        """The largest face, and then the others that a closer look confirms.

        In a small copy, a tilted second face and a fold of cloth get the same middling confidence.
        """
        if not (faces := self.faces):
            return []
        box = faces[0].box
        others = [f for f in self.candidates if (f.centre < box[:2]).any() or (f.centre > box[2:]).any()]
        return [faces[0], *(face for face in others if self.detector.is_sure(self.image, face))]

    def portraits(self) -> list[Face]:
        """`people` without ghost images: an ID document has one, and two faces of similar size stay two."""
        people = self.people()
        return [face for face in people if face.side >= GHOST_SHARE * people[0].side]

    def nearest(self, point: tuple[float, float]) -> Face:
        """The face nearest an (x, y) in the picture as it was before it was turned."""
        x, y = point
        height, width = self.image.shape[:2]
        turned = [(x, y), (y, height - x), (width - x, height - y), (width - y, x)][self.turns]
        return min(self.faces, key=lambda face: float(np.linalg.norm(face.centre - turned)))


def find_faces(detector: Detector, image: np.ndarray) -> Scene:
    """Search an RGB picture, turning it if its faces are sideways or upside down.

    Detectors report such a face too, a little less confidently, and with upright landmarks around its nose.
    """
    as_given = Scene(image, 0, detector, detector.candidates(image))
    if _is_upright(as_given):
        return as_given
    # Turned copies are searched only at sizes well below the picture's, so that an empty frame stays cheap.
    smallest, *larger = detector.search_sides[:-1]
    sides = [smallest, *(side for side in larger if 2 * side <= max(image.shape[:2]))]
    best = as_given
    for turns in (1, 2, 3):
        turned = QUARTER_TURNS[turns].applied_to(image)
        scene = Scene(turned, turns, detector, detector.candidates(turned, sides))
        if _confidence(scene) > _confidence(best) and _is_upright(scene):
            best = scene
    if best is as_given:
        return as_given
    return Scene(best.image, best.turns, detector, detector.candidates(best.image))


def _confidence(scene: Scene) -> float:
    return max((face.confidence for face in scene.faces), default=0)


def _is_upright(scene: Scene) -> bool:
    """Whether its best face is beyond doubt, or is clear and looks best as it stands."""
    if not scene.faces:
        return False
    detector, face = scene.detector, max(scene.faces, key=lambda face: face.confidence)
    if face.confidence >= detector.upright_confidence:
        return True
    standing, *turned = detector.confidence_by_turn(scene.image, face)
    return standing > max(turned) and max(standing, face.confidence) >= detector.clear_confidence
