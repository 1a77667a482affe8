BIN := .venv/bin
READY := .venv/.installed
OLDEST := .venv-oldest
# Each Triton before the environment's own lives in a folder beside it. "newest" stands for that one.
OLDER_TRITONS := 3.6 3.7 3.8
TRITONS := $(OLDER_TRITONS) newest
PTX_ARCHS := 80 90

.PHONY: setup demo bundled reference test test-oldest test-arm lint compile-older compile-all test-ptx test-ptx-quick train-ptx check-install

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

reference: $(READY)
	$(BIN)/python scripts/reference.py

# Two processes share the cores, so an idle thread of one must not spin.
test: $(READY)
	OMP_WAIT_POLICY=passive $(BIN)/pytest tests/ -n 2 --dist worksteal --benchmark-disable

# Triton 3.6 cannot interpret the kernels, so compile-older and test-ptx check those. TESTS may name others.
test-oldest: TESTS = tests/reader tests/test_cpu_kernels.py
test-oldest: $(OLDEST)/.installed
	OMP_WAIT_POLICY=passive $(OLDEST)/bin/pytest $(TESTS) -n 2 --dist worksteal

$(OLDEST)/.installed: pyproject.toml
	sh scripts/setup-oldest $(OLDEST)
	touch $@

test-arm: $(READY)
	sh scripts/test-arm

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(OLDER_TRITONS:%=.triton-%): .triton-%: | $(READY)
	rm -rf $@.partial
	$(BIN)/python -m pip install --quiet --no-deps --target $@.partial 'triton==$*.*'
	mv $@.partial $@

.triton-newest: | $(READY)
	mkdir $@

# `make test` runs all the compile tests under the newest.
compile-older: $(OLDER_TRITONS:%=.triton-%)
	PYTHONPATH=.triton-3.6 $(BIN)/pytest tests/test_compile.py
	for triton in $(filter-out 3.6,$(OLDER_TRITONS)); do \
		PYTHONPATH=.triton-$$triton $(BIN)/pytest tests/test_compile.py -k two_barriers || exit 1; \
	done

# Every kernel for every architecture. FLAGS="--all --dtype bf16 fp16 fp32" adds extreme sizes and tuning candidates.
compile-all: $(TRITONS:%=compile-with-%)

compile-with-%: .triton-%
	PYTHONPATH=$< $(BIN)/pytest tests/test_compile.py --all-gpus
	$(if $(FLAGS),PYTHONPATH=$< $(BIN)/python -m bench resources --arch 80 86 89 90 100 120 $(FLAGS))

# The compiled kernels, executed on a CPU. `make --jobs` runs several Tritons at once.
EXECUTE = CUDA_VISIBLE_DEVICES= OMP_WAIT_POLICY=passive PYTHONPATH=$< $(BIN)/pytest --quiet
test-ptx: $(TRITONS:%=test-ptx-with-%)

test-ptx-with-%: .triton-%
	for arch in $(PTX_ARCHS); do \
		$(EXECUTE) --ptx $$arch tests/kernels tests/ptx/test_planted.py --ignore tests/kernels/test_drop_in.py || exit 1; \
	done

test-ptx-quick: .triton-newest
	$(EXECUTE) --ptx 90 tests/ptx/test_every_kernel.py tests/ptx/test_planted.py

train-ptx: .triton-newest
	$(EXECUTE) --ptx 90 tests/ptx/test_training.py --capture=no

check-install: $(READY)
	sh scripts/check-install
