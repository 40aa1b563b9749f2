"""The table of scorers. A scorer joins it when its file is imported."""

from .scorer import SCORERS, scorer_named
from .scorer_embedding import Embedding
from .scorer_likelihood import Likelihood
from .scorer_marker import Marker
from .scorer_marker_decoder import MarkerDecoder
from .scorer_nli import Nli
from .scorer_options import Options
from .scorer_pair import Pair

__all__ = ["SCORERS", "Embedding", "Likelihood", "Marker", "MarkerDecoder", "Nli", "Options", "Pair", "scorer_named"]
