"""Builders that now make other rows of the same source. A built folder keeps its own, with a warning."""

import logging

from hf_storal.store.records import Provenance

logger = logging.getLogger(__name__)

# How each one's credit ends. Change it whenever the builder's rows do.
EDITIONS = {"atomic-zh-linearized": "Sentences by hf-storal's templates, second edition."}


def warn_if_older(provenance: Provenance) -> None:
    name = provenance.name
    if provenance.origin != "sample" and name in EDITIONS and not provenance.credit.endswith(EDITIONS[name]):
        logger.warning(
            "An earlier version built this copy of %s, with faults in its rows that are now mended; "
            "`hf-storal data build %s --data_dir SOURCE` builds it again",
            name,
            name,
        )
