# `make demo` runs the whole pipeline. For your own files:
#   make demo CORPUS=corpus.txt LABELS=labels.tsv TEST=test.tsv
CORPUS = data/corpus.txt
LABELS = data/labels.tsv
TEST = data/test.tsv
OUT = build/demo
PYTHON = python3

BIN = .venv/bin
TEXTNN = $(BIN)/textnn
INSTALLED = .venv/installed
PEERS = .venv-peers

.PHONY: demo test lint bench bench-quick clean FORCE
.DELETE_ON_ERROR:

demo: $(OUT)/scores.txt $(OUT)/predictions.tsv
	@tail -n 5 $(OUT)/scores.txt
	@echo "The full scores and the predictions are in $(OUT)"

$(OUT)/vectors.bin: $(CORPUS) $(OUT)/CORPUS.name | $(INSTALLED)
	$(TEXTNN) embed $(CORPUS) -o $@

$(OUT)/model.textnn: $(LABELS) $(OUT)/LABELS.name $(OUT)/vectors.bin
	$(TEXTNN) train $(LABELS) --corpus $(CORPUS) --vectors $(OUT)/vectors.bin -o $@

$(OUT)/scores.txt: $(TEST) $(OUT)/TEST.name $(OUT)/model.textnn
	$(TEXTNN) evaluate $(TEST) -m $(OUT)/model.textnn > $@

$(OUT)/predictions.tsv: $(TEST) $(OUT)/TEST.name $(OUT)/model.textnn
	$(TEXTNN) predict $(TEST) -m $(OUT)/model.textnn -o $@

# Make compares only dates, so these record which files were used: another, older one rebuilds too.
$(patsubst %,$(OUT)/%.name,CORPUS LABELS TEST): $(OUT)/%.name: FORCE
	@mkdir -p $(OUT)
	@echo '$($*)' | cmp -s - $@ || echo '$($*)' > $@

test: $(INSTALLED)-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(INSTALLED)-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(PEERS)/installed
bench bench-quick: $(INSTALLED)-bench
	$(if $(DATA),,$(error Name a folder of NAME/train.tsv and NAME/test.tsv: make $@ DATA=DIR))
	$(BIN)/python -m benchmarks $(DATA) $(if $(findstring quick,$@),--quick)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

$(INSTALLED): setup.cfg pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e .
	@touch $@

$(INSTALLED)-dev: $(INSTALLED)
	$(BIN)/pip install --quiet -e ".[dev]"
	@touch $@

$(INSTALLED)-bench: $(INSTALLED) benchmarks/requirements.txt
	$(BIN)/pip install --quiet -e ".[cluster]" -r benchmarks/requirements.txt
	@touch $@

# sentence-transformers brings PyTorch and an older tokenizers, so it has its own environment.
$(PEERS)/installed: benchmarks/encoder-requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet -r $<
	@touch $@

clean:
	rm -rf build
