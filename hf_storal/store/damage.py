"""Whether a stage's files, or a resume point's, are still as they were written."""

from pathlib import Path

from hf_storal.errors import UserError
from hf_storal.store.inventory import INVENTORY_FILE, is_as_written, read_inventory
from hf_storal.store.older import files_cut_short
from hf_storal.store.records import CARD_FILE

# Theirs to edit or remove: no result depends on these.
UNCHECKED = (CARD_FILE, ".eval_results/", "runs/", "trainer_state.json", "generation_config.json")


def damaged_files(folder: Path) -> list[str]:
    """Those that are missing, or are not as they were written."""
    inventory = read_inventory(folder / INVENTORY_FILE)
    if inventory is None:
        return files_cut_short(folder)
    checked = (name for name in inventory if not name.startswith(UNCHECKED))
    return [name for name in checked if not is_as_written(folder / name, inventory[name])]


def refuse_damaged(folder: Path) -> None:
    """For readers of a stage. A file that was removed, such as weights to save space, misleads nobody."""
    for name in damaged_files(folder) if (folder / INVENTORY_FILE).exists() else ():
        if (folder / name).exists():
            raise UserError(f"{folder / name} is damaged, or was changed after its stage finished; run the stage again")
