"""What is said of a model that the Hub does not give."""

import pytest

from hf_storal.inference.loading.backbone import Backbone
from hf_storal.models import ModelError
from tests.hub.server import Repo


@pytest.mark.parametrize("name", ["lab/absent", "lab/empty"])
def test_a_name_is_not_spoken_of_as_a_folder_here(hub, name):
    hub.models["lab/empty"] = Repo()
    with pytest.raises(ModelError, match="not a model folder, nor a model that can be downloaded") as refused:
        Backbone(name)
    assert name in str(refused.value)
