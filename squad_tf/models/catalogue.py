"""Architectures by name. A name and a config are all that a reader stores of its network."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from squad_tf.errors import SquadError
from squad_tf.models import combiners
from squad_tf.models.bidaf import bidaf
from squad_tf.models.coattention import coattention
from squad_tf.models.dcn import DCNConfig, dcn
from squad_tf.models.qanet import QANetConfig, qanet, qanet_bidaf, qanet_coattention
from squad_tf.models.qanet_small import SmallConfig, qanet_small
from squad_tf.models.stages import Config, Inputs, Outputs

Architecture = Callable[[Inputs, Any], Outputs]

_NARROW = QANetConfig(
    width=64,
    dropout=0.0,
    character_width=0,
    heads=2,
    encoder_convolutions=2,
    blocks=1,
    stochastic_depth=0.0,
)

ARCHITECTURES: dict[str, tuple[Architecture, Config]] = {
    "bidaf": (bidaf, Config()),
    "bidaf_char": (bidaf, Config(character_width=64)),
    "coattention": (coattention, Config()),
    "dcn": (dcn, DCNConfig()),
    "qanet": (qanet, QANetConfig()),
    "qanet_small": (qanet_small, SmallConfig()),
    "qanet_bidaf": (qanet_bidaf, _NARROW),
    "qanet_coattention": (qanet_coattention, _NARROW),
}
COMBINERS: dict[str, Callable[[Inputs, Sequence[Outputs]], Outputs]] = {
    "product": combiners.product,
    "calibrated": combiners.calibrated,
    "joint": combiners.joint,
}
_BUILT_IN = frozenset(ARCHITECTURES) | frozenset(COMBINERS)


def add_architecture(name: str, architecture: Architecture, config: Config | None = None) -> None:
    """Makes your own architecture known to `build_model`, `load` and the commands."""
    if name in _BUILT_IN:
        raise SquadError(f"{name} is a built-in model. Give yours another name.")
    ARCHITECTURES[name] = (architecture, config or Config())


@dataclasses.dataclass(frozen=True)
class Blueprint:
    """What to build: an architecture with its config, or a combiner with its members."""

    name: str
    config: Config | None = None
    members: tuple["Blueprint", ...] = ()

    @classmethod
    def named(cls, name: str, /, **changes: Any) -> "Blueprint":
        """An architecture with its default config, but for `changes`."""
        if name not in ARCHITECTURES:
            raise SquadError(
                f"There is no model named {name!r}. Choose from {', '.join(ARCHITECTURES)}; for "
                "your own, first import the module that adds it (--import MODULE)."
            )
        return cls(name, ARCHITECTURES[name][1]).changed(changes)

    def changed(self, changes: Mapping[str, Any]) -> "Blueprint":
        """This blueprint with other sizes. A combiner passes them on to each member."""
        if self.config is None:
            return Blueprint(self.name, members=tuple(m.changed(changes) for m in self.members))
        sizes = dataclasses.asdict(self.config)
        for key, value in changes.items():
            if key not in sizes:
                raise SquadError(f"{self.name} has no setting {key!r}. It has {', '.join(sizes)}.")
            kind = type(sizes[key])
            if kind in (bool, int, float) and type(value) not in (
                kind,
                int if kind is float else kind,
            ):
                raise SquadError(f"{key} must be of type {kind.__name__}, not {value!r}.")
        return Blueprint(self.name, dataclasses.replace(self.config, **changes))

    def to_json(self) -> dict[str, Any]:
        """Plain data for `from_json`."""
        if self.config is None:
            return {"name": self.name, "members": [member.to_json() for member in self.members]}
        return {"name": self.name, "config": dataclasses.asdict(self.config)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Blueprint":
        """Looks the name up in this catalogue: nothing stored is imported or run."""
        if stored["name"] in COMBINERS:
            return cls(stored["name"], members=tuple(map(cls.from_json, stored["members"])))
        return cls.named(stored["name"], **stored["config"])
