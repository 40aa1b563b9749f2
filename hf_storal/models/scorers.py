"""The table of scorers. A scorer joins it when its file is imported."""

from .scorer import SCORERS, scorer_named
from .scorer_likelihood import Likelihood
from .scorer_marker import Marker
from .scorer_marker_decoder import MarkerDecoder
from .scorer_nli import Nli
from .scorer_pair import Pair

__all__ = ["SCORERS", "Likelihood", "Marker", "MarkerDecoder", "Nli", "Pair", "scorer_named"]
