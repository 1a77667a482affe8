BIN := .venv/bin
READY := .venv/.installed
OLDEST_TRITON := .triton-3.6

.PHONY: setup demo test lint compile-oldest compile-all check-install

setup: $(READY)

$(READY): pyproject.toml
	sh scripts/setup-venv
	touch $@

demo: $(READY)
	$(BIN)/python -m reader.train --sample --out runs/sample --overwrite
	$(BIN)/python -m reader.predict runs/sample \
		--context "The Kestrel Point lighthouse was built in 1874 by Marta Oyelaran. It stands 41 metres tall." \
		--question "Who built the Kestrel Point lighthouse?"

# Two processes share the cores, so an idle thread of one must not spin.
test: $(READY)
	OMP_WAIT_POLICY=passive $(BIN)/pytest tests/ -n 2 --dist worksteal --benchmark-disable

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
	$(BIN)/python -m bench.resources --all --arch 80 86 90 --dtype bf16 fp16 fp32
	PYTHONPATH=$(OLDEST_TRITON) $(BIN)/python -m bench.resources --all --arch 80 86 90 --dtype bf16 fp16 fp32

check-install: $(READY)
	sh scripts/check-install
