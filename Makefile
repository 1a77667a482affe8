BIN := .venv/bin
READY := .venv/.installed
OLDEST := .venv-oldest
OLDEST_TRITON := .triton-3.6

.PHONY: setup demo bundled test test-oldest lint compile-oldest compile-all check-install

setup: $(READY)

$(READY): pyproject.toml
	sh scripts/setup-venv
	touch $@

demo: $(READY)
	$(BIN)/python -m reader.demo

# Trains the model in the package again. FLAGS may name a file: FLAGS="--train train-v1.1.json".
bundled: STAGE = $(BIN)/python -m bench accuracy --models fast --recipe fast --hold-out 40 --batch-size 64 --crop 64 \
	--dropout 0.15 --out profiles/bundled $(FLAGS)
bundled: $(READY)
	rm -rf runs/bundled profiles/bundled
	$(STAGE) --minutes 90 --negatives 0.5 --unrelated 0 --keep runs/bundled/first
	$(STAGE) --examples 200000 --init runs/bundled/first/* --lr 0.001 --negatives 1 --lower-case 0.35 --keep runs/bundled/second
	cp runs/bundled/second/*/config.json runs/bundled/second/*/model.safetensors reader/bundled/

# Two processes share the cores, so an idle thread of one must not spin.
test: $(READY)
	OMP_WAIT_POLICY=passive $(BIN)/pytest tests/ -n 2 --dist worksteal --benchmark-disable

# Triton 3.6 cannot interpret the kernels, so compile-oldest checks those. TESTS may name others.
test-oldest: TESTS = tests/reader tests/test_cpu_kernels.py
test-oldest: $(OLDEST)/.installed
	OMP_WAIT_POLICY=passive $(OLDEST)/bin/pytest $(TESTS) -n 2 --dist worksteal

$(OLDEST)/.installed: pyproject.toml
	sh scripts/setup-oldest $(OLDEST)
	touch $@

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Triton 3.6 can compile the kernels but not interpret them, so it lives beside the environment and not in it.
$(OLDEST_TRITON): | $(READY)
	$(BIN)/python -m pip install --no-deps --target $@ 'triton==3.6.*'

compile-oldest: $(READY) $(OLDEST_TRITON)
	PYTHONPATH=$(OLDEST_TRITON) $(BIN)/pytest tests/test_compile.py

# Every architecture, dtype, extreme size and tuning candidate, under both releases of Triton.
compile-all: $(READY) $(OLDEST_TRITON)
	$(BIN)/python -m bench resources --all --arch 80 86 90 --dtype bf16 fp16 fp32
	PYTHONPATH=$(OLDEST_TRITON) $(BIN)/python -m bench resources --all --arch 80 86 90 --dtype bf16 fp16 fp32

check-install: $(READY)
	sh scripts/check-install
