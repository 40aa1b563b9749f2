PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv-lowest
DATA ?= ../shared/data

.PHONY: install demo chain test test-lowest lint bench bench-inference bench-training

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[test]"
	touch $@

demo: install
	@echo "The first run downloads SmolLM3-3B (6.2 GB) from the Hugging Face Hub, and then reads its examples once."
	$(BIN)/hf-storal pick "A boy cried wolf for fun, twice. When a wolf really came, the village stayed at home." \
		"The wolf came for the boy." "A liar is not believed, even when he tells the truth." "Small friends can help."
	$(BIN)/hf-storal pick "放羊的孩子一再谎称狼来了。后来狼真的来了，却再也没有人相信他。" \
		"团结起来才有力量。" "常说谎的人，说真话也没有人相信。" "做事不能急于求成。"

chain: install
	$(BIN)/hf-storal run demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test: lint
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

$(LOWEST)/installed: pyproject.toml tests/lower_bounds.py
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python tests/lower_bounds.py > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --requirement $(LOWEST)/pins.txt --editable .
	touch $@

# The chart is compared byte for byte, so it needs the version that drew it.
test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/pytest -q $(PYTEST_ARGS) --ignore tests/inference/export \
		--deselect tests/test_results.py::test_the_readmes_chart_is_drawn_from_them

.venv/peers: .venv/installed
	$(BIN)/pip install --constraint constraints.txt --editable ".[bench]"
	touch $@

# Timings need the machine to themselves, even under -j.
.NOTPARALLEL:
bench: bench-inference bench-training

bench-inference: .venv/peers
	$(BIN)/python -m benchmarks.inference $(DATA) $(BENCH_ARGS)

bench-training: install
	$(BIN)/python -m benchmarks $(DATA)
