"""The transform tree: TF, as far as a camera needs it."""

from keensight.core.history import History
from keensight.core.pose import Pose
from keensight.core.samples import Transform

MAX_FRAMES = 1000


class TransformTree:
    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._links: dict[str, Pose | History[Transform]] = {}

    @property
    def frames(self) -> list[str]:
        return list(self._links)

    def add(self, transform: Transform) -> None:
        child = transform.child
        link = self._links.get(child)
        if link is None and len(self._links) >= MAX_FRAMES:
            return
        if transform.static:
            link = transform.pose
        else:
            if not isinstance(link, History) or self._parents[child] != transform.parent:
                link = History(f"transform from {transform.parent} to {child}")
            link.add(transform)
        self._parents[child] = transform.parent
        self._links[child] = link

    def lookup(self, child: str, parent: str, stamp: int, timeout: float) -> Pose | None:
        """The pose of one frame in another, or None if nothing links them."""
        above_child = self.ancestors(child)
        above_parent = self.ancestors(parent)
        root = next((name for name in above_child if name in above_parent), None)
        if root is None:
            return None
        child_in_root = self._along(above_child[: above_child.index(root)], stamp, timeout)
        parent_in_root = self._along(above_parent[: above_parent.index(root)], stamp, timeout)
        return parent_in_root.inverse() @ child_in_root

    def is_rigid(self, child: str, parent: str) -> bool:
        """Whether only static transforms lead up from one frame to the other."""
        above = self.ancestors(child)
        return parent in above and all(isinstance(self._links[name], Pose) for name in above[: above.index(parent)])

    def _along(self, frames: list[str], stamp: int, timeout: float) -> Pose:
        pose = Pose()
        for name in frames:
            link = self._links[name]
            pose = (link if isinstance(link, Pose) else link.at(stamp, timeout).pose) @ pose
        return pose

    def ancestors(self, name: str) -> list[str]:
        """The frame itself, its parent and so on. A wrong tree may have a loop."""
        names = [name.lstrip("/")]
        while names[-1] in self._parents and self._parents[names[-1]] not in names:
            names.append(self._parents[names[-1]])
        return names
